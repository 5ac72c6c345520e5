"""Reads a topic into the store with Structured Streaming. Executors parse and write; the driver commits.

The query keeps no state and has no watermark. It starts from the store's offsets with a new checkpoint each
time, so there is no second record of progress that could be lost or could disagree.
"""

import json
import pickle
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from threading import Event

import polars as pl
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from stationcast.engines.spark.session import failures
from stationcast.engines.stream.subscription import Subscription, Written, write_messages
from stationcast.store.delta import Table
from stationcast.store.messages import Payloads, Rules

_PER_CORE = 1_500_000  # messages in a micro-batch
_PER_FILE = 300_000
_CHECK_EVERY = 5


def consume(spark: SparkSession, subscription: Subscription, stop: Event, once: bool) -> None:
    """Store messages until `stop`, or with `once` until those that were in the topic at the start are in."""
    subscription.begin()
    kafka, topic, table = subscription.kafka, subscription.topic, subscription.store.readings
    raised: list[Exception] = []

    def write(messages: DataFrame, positions: list[int], batch: int) -> Written:
        task = partial(_write_partition, table, topic, subscription.rules, positions, batch)
        parts = [pickle.loads(row[0]) for row in messages.mapInArrow(task, "written binary").collect()]
        ends = sorted(end for _, some in parts for end in some.items())
        return [file for files, _ in parts for file in files], dict(ends)

    def store(messages: DataFrame, _: int) -> None:
        try:
            with failures(kafka.redact):
                subscription.commit(partial(write, messages))
        except Exception as error:
            raised.append(error)  # Spark would pass on only its text
            raise

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as checkpoint, failures(kafka.redact):
        cores = max(spark.sparkContext.defaultParallelism, 2)
        source = spark.readStream.format("kafka").options(
            subscribe=topic,
            startingOffsets=json.dumps({topic: dict(enumerate(subscription.positions()))}),
            maxOffsetsPerTrigger=_PER_CORE * cores,
            failOnDataLoss=True,
            **kafka.for_spark(),
        )
        messages = source.load().select("partition", "offset", "value")
        writer = messages.writeStream.foreachBatch(store).option(
            "checkpointLocation", Path(checkpoint).as_uri()
        )
        query = (
            writer.trigger(availableNow=True) if once else writer.trigger(processingTime="1 second")
        ).start()
        checked = time.monotonic()
        try:
            while not stop.is_set() and not query.awaitTermination(1):
                if time.monotonic() - checked > _CHECK_EVERY:
                    subscription.check()
                    checked = time.monotonic()
        except Exception:
            if raised:
                raise raised[0] from None
            raise
        finally:
            query.stop()


def _write_partition(
    table: Table, topic: str, rules: Rules, positions: list[int], batch: int, chunks: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    def written(held: list[pa.RecordBatch]) -> pa.RecordBatch:
        rows = pl.DataFrame(pa.Table.from_batches(held))
        result = write_messages(
            table, topic, rules, Payloads(rows["value"].to_list()), rows.drop("value"), positions, batch
        )
        return pa.record_batch({"written": [pickle.dumps(result)]})

    held = []
    for chunk in chunks:
        held.append(chunk)
        if sum(map(len, held)) >= _PER_FILE:
            yield written(held)
            held = []
    if sum(map(len, held)):
        yield written(held)
