"""A record of what the broker acknowledged, and the proof that a store holds exactly that."""

import json
import subprocess
import sys
from contextlib import closing, suppress
from threading import Thread

import polars as pl
import psutil
from confluent_kafka import Consumer, Producer, TopicPartition
from deltalake import DeltaTable
from deltalake.exceptions import DeltaError
from polars.testing import assert_frame_equal

from stack.launcher import until
from stationcast.api import streaming
from stationcast.api.forecasting import forecast
from stationcast.engines.stream.kafka import Kafka
from stationcast.store.tables import Store
from tests.stream.feeds import KEY, assert_same_forecasts, assert_values_as_read, messages


def published(stack, topic):
    """The last forecast of each series in a topic, as a table."""
    kafka, last = Kafka(stack.brokers), {}
    ends = kafka.offsets(topic, kafka.describe(topic)[1], end=True)
    with closing(Consumer({"bootstrap.servers": stack.brokers, "group.id": "test"})) as consumer:
        consumer.assign([TopicPartition(topic, partition, 0) for partition in range(len(ends))])
        for _ in range(sum(ends)):
            one = json.loads(consumer.poll(60).value())
            last[one["station"], one["variable"]] = one
    table = pl.DataFrame([one | lead | {"leads": None} for one in last.values() for lead in one["leads"]])
    return table.with_columns(pl.col("origin", "time").str.to_date())


class Process:
    """A command that the test may kill. Its stderr goes through a pipe, which no limit on files affects."""

    def __init__(self, *arguments, **options):
        self.popen = subprocess.Popen(
            [sys.executable, *map(str, arguments)], stderr=subprocess.PIPE, text=True, **options
        )
        self.own, self.log = psutil.Process(self.popen.pid), []
        self._reader = Thread(
            target=lambda: [self.log.append(line) for line in self.popen.stderr], daemon=True
        )
        self._reader.start()

    def ended(self):
        status = self.popen.wait(300)
        self._reader.join(10)
        return status

    def until(self, ready, what):
        def alive_and_ready():
            assert self.popen.poll() is None, f"exit status {self.popen.returncode}: " + "".join(self.log)
            return ready()

        return until(alive_and_ready, what)

    def said(self, text):
        return text in "".join(self.log)

    def kill(self):
        assert self.popen.poll() is None, "".join(self.log)
        self.popen.kill()
        self.popen.wait()

    def stop(self):
        self.popen.terminate()
        assert self.ended() == 0, "".join(self.log)


class Ledger:
    """A topic, a store and their processes. `acknowledged` maps partition and offset to a payload."""

    def __init__(self, stack, topic, store):
        self.stack, self.topic, self.store = stack, topic, store
        self.kafka = Kafka(stack.brokers)
        self.kafka.ensure(topic)
        self.producer = Producer(
            {"bootstrap.servers": stack.brokers, "enable.idempotence": True, "log_level": 0}
        )
        self.acknowledged, self.rejected, self.processes = {}, set(), []

    def send(self, payloads, bad=False):
        def note(error, message):
            assert error is None
            self.acknowledged[place := (message.partition(), message.offset())] = message.value()
            if bad:
                self.rejected.add(place)

        for payload in messages(payloads) if isinstance(payloads, pl.DataFrame) else payloads:
            key = "bad" if bad else json.loads(payload)["station"]
            self.producer.produce(self.topic, payload, key, on_delivery=note)
        assert self.producer.flush(120) == 0

    def start(self, *more, crash=(), **options):
        program = ["-m", "tests.stream.crashing", *crash] if crash else ["-m", "stationcast"]
        kafka = [
            "--brokers",
            self.stack.brokers,
            "--topic",
            self.topic,
            "--forecast-topic",
            f"{self.topic}-out",
        ]
        self.processes.append(
            Process(
                *program, "stream", "run", self.store, *kafka, "--horizon", 2, "--wait", 0, *more, **options
            )
        )
        return self.processes[-1]

    def start_spark(self, *more):
        return self.start("--engine", "spark", "--master", self.stack.master, *more)

    def drain(self, **options):
        plan = streaming.schedule(horizon=2, wait=0)
        streaming.run(
            self.store,
            brokers=self.stack.brokers,
            topic=self.topic,
            forecast_topic=f"{self.topic}-out",
            forecasts=plan,
            once=True,
            **options,
        )

    def count(self):
        with suppress(ValueError, OSError, DeltaError):  # no store yet, or HDFS is down
            table = Store(self.store).readings
            return sum(file.rows for file in table.files() + table.files("rejected"))
        return 0

    def caught_up(self, process):
        process.until(lambda: self.count() >= len(self.acknowledged), "Catching up")

    def check(self, freqs=("daily", "monthly"), forecasts=True):
        """Each acknowledged message is in the store once, and all that derives is as in a batch run."""
        raw = pl.DataFrame(DeltaTable(f"{self.store}/readings").scan().read_all())
        held = {(row["partition"], row["offset"]): row for row in raw.iter_rows(named=True)}
        assert len(held) == len(raw), "a message was stored twice"
        assert held.keys() >= self.acknowledged.keys(), "a message was lost"
        last = {}
        for place, payload in sorted(self.acknowledged.items()):
            row = held[place]
            if place in self.rejected:
                assert (bool(row["reason"]), row["payload"]) == (True, (payload or b"")[:4096])
            else:
                sent = json.loads(payload)
                assert [row[name] for name in ("station", "value", "reason")] == [
                    sent["station"],
                    sent["value"],
                    None,
                ]
                last[sent["station"], sent["variable"], sent["time"]] = sent["value"]
        table = pl.DataFrame([(*key, value) for key, value in last.items()], [*KEY, "value"], orient="row")
        assert_values_as_read(self.store, table, freqs)
        counted = streaming.status(self.store).stations.select("station", "readings")
        expected = (
            raw.filter(pl.col("reason").is_null()).group_by("station").agg(readings=pl.len()).sort("station")
        )
        assert_frame_equal(counted, expected, check_dtypes=False)
        if forecasts:
            expected = forecast(table, horizon=2, verify=False).table
            assert_same_forecasts(streaming.latest(self.store).table, expected)
            assert_same_forecasts(published(self.stack, f"{self.topic}-out"), expected)

    def close(self):
        for process in self.processes:
            if process.popen.poll() is None:
                process.kill()
