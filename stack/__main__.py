"""python -m stack up|down"""

import shlex
import sys

from stack.launcher import Stack

stack = Stack()
if sys.argv[1:] == ["up"]:
    stack.up()
    names = {"BROKERS": stack.brokers, "HDFS": stack.hdfs, "MASTER": stack.master, **stack.environment()}
    settings = stack.folder / "env"
    settings.write_text("".join(f"export {name}={shlex.quote(value)}\n" for name, value in names.items()))
    print(f"Kafka  {stack.brokers}\nHDFS   {stack.hdfs}\nSpark  {stack.master}\nTo use them: . {settings}")
elif sys.argv[1:] == ["down"]:
    stack.down()
else:
    sys.exit(__doc__)
