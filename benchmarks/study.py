"""The default Weifang study as a whole process, tables, figures and page included, against Keras's 32 fits.

    python -m benchmarks.study [--epochs 200] [--keras-seconds S] [FILE]

The peer is that of benchmarks.networks_speed, and does nothing but fit. Each of our runs has a new output
folder, so nothing is resumed. The first has an empty compile cache; Keras's is warmed beforehand.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import SHARED, STATIONCAST, measure


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", nargs="?", default=SHARED / "data/papers/weifang.csv")
    parser.add_argument("--epochs", type=int, default=200)
    parser.add_argument("--keras-seconds", type=float, help="Keras's time on this machine, to skip its run")
    args = parser.parse_args()

    def keras(epochs):
        peer = sys.executable, "-m", "benchmarks.networks_speed", args.file, "--only", "keras"
        return measure(*peer, "--epochs", epochs).seconds

    with tempfile.TemporaryDirectory() as scratch:
        cache = str(Path(scratch, "compiled"))
        os.environ |= {"JAX_COMPILATION_CACHE_DIR": cache, "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
        command = *STATIONCAST, "study", "weifang", args.file, "--set", f"epochs={args.epochs}"
        ours = {state: measure(*command, "-o", Path(scratch, state)) for state in ("cold", "warm")}
        if not args.keras_seconds:
            keras(1)
        peer = args.keras_seconds or keras(args.epochs)
    print(f"keras, fits only  {peer:7.2f} s{' (given)' * bool(args.keras_seconds)}")
    for state, cost in ours.items():
        print(f"study, {state} cache {cost}  Keras takes {peer / cost.seconds:.1f}x as long")


if __name__ == "__main__":
    main()
