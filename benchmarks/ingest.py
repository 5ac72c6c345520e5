"""Readings a second from one broker into the store, beside simpler consumers of the same topic.

python -m benchmarks.ingest [--readings N] [--stations N] [--engines local,spark]
"""

import argparse
import json
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from threading import Event
from typing import Any

import pyarrow as pa
from confluent_kafka import TopicPartition
from pyarrow import parquet

from benchmarks import feeds
from stationcast.engines.stream import local_consumer
from stationcast.engines.stream.kafka import PARTITIONS, Kafka
from stationcast.engines.stream.subscription import Subscription
from stationcast.store.derive import Deriver
from stationcast.store.messages import Rules
from stationcast.store.tables import Store


def fetched(kafka: Kafka, count: int) -> Iterator[list[Any]]:
    """With the settings and the batch size that the store's own consumer found quickest."""
    with closing(kafka.consumer()) as consumer:
        consumer.assign([TopicPartition("readings", partition, 0) for partition in range(PARTITIONS)])
        while count:
            messages = consumer.consume(500, 0.02)
            count -= len(messages)
            yield messages


def bare(kafka: Kafka, count: int) -> None:
    for _ in fetched(kafka, count):
        pass


def by_message(kafka: Kafka, count: int, folder: Path) -> None:
    rows = []
    for messages in fetched(kafka, count):
        rows += [json.loads(message.value()) for message in messages]
        count -= len(messages)
        if len(rows) >= 100_000 or not count:
            parquet.write_table(pa.Table.from_pylist(rows), folder / f"{uuid.uuid4().hex}.parquet")
            rows = []


def into_store(consume: Callable[..., None], kafka: Kafka, topic: str, root: object, count: int) -> Store:
    store = Store.create(f"{root}/{uuid.uuid4().hex}")
    consume(Subscription(store, kafka, topic, Rules(store.days)), Event(), True)
    assert sum(file.rows for file in store.readings.files()) == count
    return store


def bare_spark(spark: Any, kafka: Kafka, topic: str, root: object) -> None:
    """The topic's keys and values as they are, neither parsed nor checked."""
    source = spark.readStream.format("kafka").options(
        subscribe=topic, startingOffsets="earliest", **kafka.for_spark()
    )
    folder = f"{root}/{uuid.uuid4().hex}"
    sink = (
        source.load().select("key", "value").writeStream.option("checkpointLocation", f"{folder}-checkpoint")
    )
    sink.trigger(availableNow=True).start(folder, "parquet").awaitTermination()


def race(count: int, repeats: int, runs: dict[str, Callable[[], Any]]) -> list[float]:
    """The best rate of each, taking turns."""
    best = dict.fromkeys(runs, float("inf"))
    for _ in range(repeats):
        for name, run in runs.items():
            began = time.perf_counter()
            run()
            best[name] = min(best[name], time.perf_counter() - began)
    for name, seconds in best.items():
        print(f"{name:40} {seconds:6.2f} s {count / seconds:12,.0f} a second", flush=True)
    return [count / seconds for seconds in best.values()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--readings", type=int, default=5_000_000)
    parser.add_argument("--stations", type=int, default=10_000)
    parser.add_argument("--engines", default="local,spark")
    parser.add_argument("--repeats", type=int, default=2)
    options = parser.parse_args()
    with_spark = "spark" in options.engines
    with feeds.cluster(*(() if with_spark else ("kafka",))) as (stack, scratch):
        kafka = Kafka(stack.brokers)
        kafka.ensure("readings")
        count = kafka.send(
            "readings", feeds.sensors(options.stations, range(options.readings // options.stations))
        )
        print(f"{count:,} readings from {options.stations:,} stations", flush=True)
        if "local" in options.engines:
            local = partial(into_store, local_consumer.consume, kafka, "readings", scratch, count)
            runs = {
                "bare consume loop": partial(bare, kafka, count),
                "json.loads to Parquet": partial(by_message, kafka, count, scratch),
                "local engine to the store": local,
            }
            loop, simple, ours = race(count, options.repeats, runs)
            print(
                f"local: {ours / loop:.2f} of the bare loop (target 0.5), "
                f"{ours / simple:.1f}x json.loads (target 2)"
            )
            race(count, 1, {"aggregating them to days": Deriver(local(), 0).catch_up})
        if with_spark:
            from stationcast.engines.spark.session import session
            from stationcast.engines.stream import spark_consumer

            kafka.ensure("warm-up")
            few = kafka.send("warm-up", feeds.sensors(options.stations, range(20)))
            with session(stack.master, kafka=True) as spark:
                consume = partial(spark_consumer.consume, spark)
                bare_spark(spark, kafka, "warm-up", stack.hdfs)
                into_store(consume, kafka, "warm-up", stack.hdfs, few)
                runs = {
                    "bare Spark query to Parquet on HDFS": partial(
                        bare_spark, spark, kafka, "readings", stack.hdfs
                    ),
                    "Spark engine to the store on HDFS": partial(
                        into_store, consume, kafka, "readings", stack.hdfs, count
                    ),
                }
                theirs, ours = race(count, options.repeats, runs)
            print(f"Spark: {ours / theirs:.2f} of the bare query (target 0.7)")


if __name__ == "__main__":
    main()
