"""Memory, files and lag of `stream run` under a steady feed of ten-minute sensors, played fast.

python -m benchmarks.soak [--minutes N] [--stations N] [--rate N]

Replaced files are kept for `--keep` seconds instead of hours, so that the count on disk reaches its level.
"""

import argparse
import os
import time
from concurrent.futures import ThreadPoolExecutor

import psutil

from benchmarks import feeds
from benchmarks.harness import STATIONCAST
from stationcast.api import streaming
from stationcast.engines.stream.kafka import Kafka
from stationcast.store.tables import Store

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--minutes", type=int, default=10)
parser.add_argument("--stations", type=int, default=200)
parser.add_argument("--rate", type=int, default=2000)
parser.add_argument("--keep", type=int, default=60)
options = parser.parse_args()

with feeds.cluster("kafka") as (stack, scratch), ThreadPoolExecutor(1) as pool:
    store, kafka = scratch / "store", Kafka(stack.brokers)
    Store.create(store, keep=options.keep)
    streaming.load(feeds.archive(options.stations, 3, "1d"), store)
    kafka.ensure("readings")
    process = psutil.Popen(
        [*STATIONCAST, "stream", "run", store, "--brokers", stack.brokers, "--freq", "daily"]
    )
    try:
        ticks = range(60 * options.minutes * options.rate // options.stations)
        sending = pool.submit(kafka.send, "readings", feeds.sensors(options.stations, ticks), options.rate)
        print("minute   readings  memory MB  live files  files on disk  open ms  lag  CPU s")
        for minute in range(1, options.minutes + 1):
            memory = []
            for _ in range(60):
                time.sleep(1)
                memory.append(process.memory_info().rss / 1e6)
            began = time.perf_counter()
            live = sum(len(table.files()) for table in Store(store).tables.values())
            opening, status = 1000 * (time.perf_counter() - began), streaming.status(store)
            on_disk = sum(len(names) for _, _, names in os.walk(store))
            print(
                f"{minute:6} {status.stations['readings'].sum():10,} {max(memory):10.0f} {live:11} "
                f"{on_disk:14} {opening:8.0f} {status.lag:4} {sum(process.cpu_times()[:2]):6.0f}",
                flush=True,
            )
        sending.result()
    finally:
        process.terminate()
        process.wait()
