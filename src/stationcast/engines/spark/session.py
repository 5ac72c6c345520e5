"""A Spark session, and functions run on its executors."""

import os
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stationcast.core.errors import InputError
from stationcast.core.parallel import cores, limit_jobs
from stationcast.engines.stream.kafka import SECRET

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_SETTINGS = {
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "ERROR",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.execution.arrow.maxRecordsPerBatch": "100000",
    "spark.redaction.regex": f"(?i){SECRET}|access[.]?key",
    "spark.sql.redaction.options.regex": f"(?i){SECRET}|url",
}
# Each task has one core, so no library may start a thread for every core of the machine.
_ONE_THREAD = ("POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "NUMBA_NUM_THREADS")


@contextmanager
def session(master: str | None, kafka: bool = False) -> Iterator["SparkSession"]:
    """The caller's own session if one is active, or else one that lasts as long as the block.

    Without a `master` it runs on local cores, unless spark-submit names one. With `kafka`, Spark fetches its
    connector from Maven Central, unless spark-defaults.conf or spark-submit provides for it.
    """
    from py4j.protocol import Py4JError
    from pyspark import __version__
    from pyspark.sql import SparkSession

    if active := SparkSession.getActiveSession():
        yield active
        return
    if not (os.environ.get("JAVA_HOME") or shutil.which("java")):
        raise InputError("--engine spark needs Java 17 or later. Install it, or set JAVA_HOME.")
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    builder = SparkSession.builder.appName("stationcast").config(map=dict(_SETTINGS))
    builder = builder.config(map={f"spark.executorEnv.{name}": "1" for name in _ONE_THREAD})
    submitted = "PYSPARK_GATEWAY_PORT" in os.environ
    if master:
        builder = builder.master(master)
    elif not submitted:
        here = {"spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1"}
        builder = builder.master(f"local[{cores()}]").config(map=dict(here))
    defaults = Path(
        os.environ.get("SPARK_CONF_DIR") or Path(os.environ.get("SPARK_HOME", ""), "conf"),
        "spark-defaults.conf",
    )
    if kafka and not submitted and not (defaults.is_file() and b"spark-sql-kafka" in defaults.read_bytes()):
        builder = builder.config(
            "spark.jars.packages", f"org.apache.spark:spark-sql-kafka-0-10_2.13:{__version__}"
        )
    try:
        spark = builder.getOrCreate()
    except Exception as error:  # Py4J's and PySpark's errors share no other base
        raise InputError(f"Spark did not start on {master or 'local cores'}: {cause(error)}") from None
    try:
        yield spark
    finally:
        with suppress(ConnectionError, Py4JError):  # the JVM may have died
            spark.stop()


def spread(spark: "SparkSession", work: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    """`map`, with a task for each item."""
    if not items:
        return []
    with failures():
        results = spark.sparkContext.parallelize(items, len(items)).map(partial(guarded, work)).collect()
    return list(map(checked, results))


def guarded(work: Callable[..., Any], *arguments: Any) -> Any:
    """On an executor: the result, or an input error, which Spark would retry and bury in a stack trace."""
    try:
        with limit_jobs(1):
            return work(*arguments)
    except InputError as error:
        return error


def checked(result: Any) -> Any:
    if isinstance(result, InputError):
        raise result
    return result


@contextmanager
def failures(redact: Callable[[str], str] = str) -> Iterator[None]:
    """A failed job as an OSError, which a stream retries. Without its JVM, nothing can go on."""
    from py4j.protocol import Py4JError, Py4JJavaError
    from pyspark.errors import PySparkException

    try:
        yield
    except (Py4JJavaError, PySparkException) as error:
        if "SparkContext" in str(error) and ("shut down" in str(error) or "stopped" in str(error)):
            raise InputError("Spark has stopped. Check that the master is up, and start again.") from None
        raise OSError(redact(f"Spark: {cause(error)}")) from None
    except (Py4JError, ConnectionRefusedError):
        raise InputError("Spark's JVM has stopped. Start again: nothing is lost.") from None


def cause(error: BaseException) -> str:
    """The last line of a Java or Python stack trace that is not a frame."""
    lines = [line for line in str(error).splitlines() if line and not line[0].isspace()]
    named = [line for line in lines if "Error" in line or "Exception" in line]
    return (named or lines or [type(error).__name__])[-1][:500]
