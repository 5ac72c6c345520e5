"""The example record through Kafka, Spark and HDFS. It uses the running stack, or else one of its own."""

import os
import shlex
import subprocess
import sys
import tempfile
import uuid
from contextlib import ExitStack
from pathlib import Path

import polars as pl

from stack.launcher import Stack, running


def stationcast(*arguments: object) -> None:
    words = list(map(str, arguments))
    print(f"\n$ stationcast {shlex.join(words)}", flush=True)
    subprocess.run([sys.executable, "-m", "stationcast", *words], check=True)


with ExitStack() as cleanup:
    scratch, stack = Path(cleanup.enter_context(tempfile.TemporaryDirectory())), Stack()
    print("Starting Kafka, HDFS and Spark.", flush=True)
    if stack.processes():
        stack.up()
    else:
        stack = cleanup.enter_context(running(scratch / "cluster"))
    os.environ.update(stack.environment())
    name = f"demo-{uuid.uuid4().hex[:6]}"
    store, kafka = f"{stack.hdfs}/{name}", ("--brokers", stack.brokers, "--topic", name)

    stationcast("stream", "publish", "--example", *kafka)
    stationcast(
        "stream", "run", store, *kafka, "--engine", "spark", "--master", stack.master, "--once", "--verify"
    )
    stationcast("stream", "status", store)
    stationcast("stream", "forecasts", store, "-o", scratch / "streamed.parquet")
    stationcast("forecast", "--example", "-o", scratch / "batch.parquet")

    streamed, batch = (pl.read_parquet(scratch / f"{kind}.parquet")["q50"] for kind in ("streamed", "batch"))
    difference = (streamed - batch).abs().max()
    print(f"\nThe {len(streamed)} streamed medians differ from these by at most {difference:.1g}.")
    sys.exit(difference > 1e-6)
