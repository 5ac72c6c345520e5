"""Seconds from a station's closing reading to its published forecast, through `stream run`.

python -m benchmarks.delay [--stations N] [--engine local|spark] [--model NAME]

Each station has 30 years of months. First a few stations close a month, one at a time. Then all the others
close it within `--spread` seconds, in random order, and the time to each one's first forecast is taken.
"""

import argparse
import json
import random
import subprocess
import time
from contextlib import closing

import numpy as np
from confluent_kafka import TopicPartition

from benchmarks import feeds
from benchmarks.harness import STATIONCAST
from stationcast.api import streaming
from stationcast.engines.stream.kafka import PARTITIONS, Kafka

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--stations", type=int, default=10_000)
parser.add_argument("--alone", type=int, default=20)
parser.add_argument("--spread", type=float, default=10)
parser.add_argument("--engine", default="local")
parser.add_argument("--model", default="auto")
options = parser.parse_args()
on_spark = options.engine == "spark"

with feeds.cluster(*(() if on_spark else ("kafka",))) as (stack, scratch):
    store, kafka = f"{stack.hdfs if on_spark else scratch}/store", Kafka(stack.brokers)
    streaming.load(feeds.archive(options.stations, 30, "1mo"), store)
    kafka.ensure("forecasts")
    consumer, stations = kafka.consumer(), feeds.names(options.stations)
    consumer.assign([TopicPartition("forecasts", partition, 0) for partition in range(PARTITIONS)])

    def published(names: list[str], origin: str) -> dict[str, float]:
        """When each station's first forecast from an origin was handed to the broker."""
        found, waiting = {}, set(names)
        while waiting:
            assert process.poll() is None
            for message in consumer.consume(1000, 0.05):
                one = json.loads(message.value())
                if one["origin"] == origin and one["station"] in waiting:
                    waiting.remove(one["station"])
                    found[one["station"]] = message.timestamp()[1] / 1000
        return found

    def delays(names: list[str], rate: float | None = None) -> list[float]:
        sent = {}

        def closing_reading(name: str) -> tuple[str, str]:
            sent[name] = time.time()
            return name, json.dumps({"station": name, "variable": "tmean", "time": "2024-06", "value": 19.0})

        kafka.send("readings", map(closing_reading, names), rate)
        return [when - sent[name] for name, when in published(names, "2024-06-01").items()]

    engine = ["--engine", "spark", "--master", stack.master] if on_spark else []
    command = [
        *STATIONCAST,
        "stream",
        "run",
        store,
        "--brokers",
        stack.brokers,
        "--model",
        options.model,
        *engine,
    ]
    began = time.time()
    with closing(consumer), subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            published(stations, "2024-05-01")
            print(f"first forecasts of {len(stations):,} stations: {time.time() - began:.1f} s", flush=True)
            random.Random(0).shuffle(stations)
            alone = []
            for name in stations[: options.alone]:
                time.sleep(random.uniform(0.5, 1))
                alone += delays([name])
            rest = stations[options.alone :]
            for title, found in (
                ("one at a time", alone),
                ("all together", delays(rest, len(rest) / options.spread)),
            ):
                median, p99 = np.percentile(found, [50, 99])
                print(f"{title}: median {median:.2f} s, p99 {p99:.2f} s, of {len(found):,}")
        finally:
            process.terminate()
