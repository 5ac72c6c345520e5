"""Twelve groups of faults, each checked against the ledger. Only `make faults` runs them all."""

import datetime as dt
import os
import random
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import polars as pl
import psutil
import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient, NewPartitions
from deltalake import DeltaTable
from deltalake.exceptions import DeltaError

from stack.launcher import until
from stationcast.api import streaming
from stationcast.core.errors import InputError
from stationcast.engines.stream.kafka import Kafka
from stationcast.store.delta import CROWD
from stationcast.store.tables import Store
from tests.store.test_messages import BAD
from tests.stream.crashing import POINTS
from tests.stream.feeds import assert_values_as_read, message, messages, record
from tests.stream.ledger import Ledger

pytestmark = [pytest.mark.stack, pytest.mark.xdist_group("stack")]
ALL = os.environ.get("STATIONCAST_FAULTS") == "all"
slow = pytest.mark.skipif(not ALL, reason="`make faults` runs it")
TABLE = record(3, "2008-01-01", "2011-12-31", "1d")
KILLED = -9


@pytest.fixture
def ledger(stack, topic, tmp_path):
    stack.up("kafka")
    opened = Ledger(stack, topic, tmp_path / "store")
    yield opened
    opened.close()


def parts(count):
    return list(TABLE.iter_slices(-(-len(TABLE) // count)))


def files(folder, pattern):
    return sorted(Path(folder).glob(pattern), key=lambda path: path.stat().st_mtime_ns)


def test_01_02_a_kill_at_each_named_point(ledger):
    quick = ["during-a-file-write", "after-the-commit", "after-daily", "after-forecasts"]
    points = POINTS if ALL else quick
    for point, part in zip(points, parts(len(points)), strict=True):
        if point == "during-compaction":
            for _ in range(CROWD):  # small files, without readings that the ledger does not know
                table = Store(ledger.store).stations
                table.commit(table.write(table.current(table.scan(table.files())).collect()))
        ledger.send(part)
        assert ledger.start("--once", crash=[point]).ended() == KILLED, point
    ledger.drain()
    ledger.check()


def test_01_02_kills_at_random_moments(ledger):
    rng, kills, done = random.Random(0), 50 if ALL else 4, Event()
    Store.create(ledger.store, keep=30)  # so that vacuum has work

    def sensors():
        """New readings, resends and corrections, until the kills are over."""
        pieces = parts(kills * 20)
        while pieces or not done.is_set():
            wrong = TABLE.sample(2, seed=rng.randrange(10**6)).with_columns(value=3.0)
            ledger.send(pl.concat([wrong, *pieces[:1]]))
            del pieces[:1]
            done.wait(0.15)

    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(sensors)
        try:
            for _ in range(kills):
                before, process = ledger.count(), ledger.start()
                process.until(lambda before=before: ledger.count() > before, "Resuming")
                time.sleep(rng.uniform(0, 1.2))
                process.kill()
        finally:
            done.set()
        sending.result()
    ledger.drain()
    ledger.check()
    print(f"{kills} kills, {len(ledger.acknowledged):,} acknowledged messages")


@slow
def test_03_killing_a_python_worker_an_executor_the_jvm_and_the_driver(ledger, stack):
    stack.up()
    ledger.store, pieces = f"{stack.hdfs}/{ledger.topic}", parts(5)

    def on_workers(word):
        family = [child for n in (0, 1) for child in stack.process(f"worker{n}").children(recursive=True)]
        return [one for one in family if one.status() != "zombie" and word in " ".join(one.cmdline())]

    driver = ledger.start_spark()
    ledger.send(pieces[0])
    for piece, word in ((pieces[1], "pyspark.daemon"), (pieces[2], "CoarseGrainedExecutorBackend")):
        ledger.caught_up(driver)
        ledger.send(piece)
        time.sleep(1)
        on_workers(word)[-1].kill()
    ledger.caught_up(driver)

    ledger.send(pieces[3])
    (jvm,) = (child for child in driver.own.children() if child.name() == "java")
    jvm.kill()
    assert (driver.ended(), driver.said("JVM has stopped")) == (2, True), driver.log

    ledger.caught_up(driver := ledger.start_spark())
    ledger.send(pieces[4])
    family = driver.own.children(recursive=True)
    time.sleep(1)
    driver.kill()
    until(lambda: not any(one.is_running() and one.status() != "zombie" for one in family), "The JVM's exit")
    until(lambda: not on_workers("CoarseGrainedExecutorBackend"), "The executors' exit")
    assert ledger.start_spark("--once").ended() == 0
    ledger.check()


@slow
def test_04_the_broker_dies_while_sensors_send(ledger, stack):
    first, second = parts(2)
    process = ledger.start()
    ledger.send(first)
    ledger.caught_up(process)
    hasty = Kafka(stack.brokers, {"delivery.timeout.ms": "1500", "queue.buffering.max.messages": "10"})
    hasty.ensure(other := f"{ledger.topic}-other")
    assert hasty.send(other, [("A", "x")] * 50) == 50  # five times its queue
    stack.kill("kafka")
    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(ledger.send, second)
        with pytest.raises(ConnectionError, match="did not confirm"):
            hasty.send(other, [("A", "x")] * 50)
        stack.up("kafka")
        sending.result()
    ledger.caught_up(process)
    process.stop()
    ledger.drain()
    ledger.check()


def test_05_unread_messages_are_deleted(ledger, stack):
    ledger.send([message(time="2020-01-01")])
    ledger.drain()
    ledger.send([message(time=f"2020-01-0{day}") for day in (2, 3, 4)])
    partition, offset = max(ledger.acknowledged)
    admin = AdminClient({"bootstrap.servers": stack.brokers})
    for done in admin.delete_records([TopicPartition(ledger.topic, partition, offset)]).values():
        done.result()
    with pytest.raises(InputError, match="dropped 2 unread messages"):
        ledger.drain()
    ledger.drain(accept_loss=True)
    status = streaming.status(ledger.store)
    assert (status.quarantine["reason"].to_list(), status.stations["readings"][0]) == (
        ["lost from the topic"],
        2,
    )


def test_05_partitions_are_added_and_then_the_topic_is_made_anew(ledger, stack):
    first, second = parts(2)
    admin, process = AdminClient({"bootstrap.servers": stack.brokers}), ledger.start()
    ledger.send(first)
    ledger.caught_up(process)
    admin.create_partitions([NewPartitions(ledger.topic, 40)])[ledger.topic].result()
    until(
        lambda: len(ledger.producer.list_topics(ledger.topic).topics[ledger.topic].partitions) == 40,
        "Growing",
    )
    ledger.send(second)
    assert max(ledger.acknowledged)[0] >= 8
    ledger.caught_up(process)
    ledger.drain()
    ledger.check()

    admin.delete_topics([ledger.topic])[ledger.topic].result()
    assert (process.ended(), process.said("deleted and made anew")) == (2, True), process.log
    streaming.publish(TABLE, stack.brokers, topic=ledger.topic)
    ledger.drain(accept_loss=True)
    assert ledger.count() == 2 * len(TABLE) + 1
    assert_values_as_read(ledger.store, TABLE)


def test_06_an_older_store_is_restored(ledger, tmp_path):
    for part in parts(2):
        ledger.send(part)
        ledger.drain()
        if not (tmp_path / "backup").exists():
            shutil.copytree(ledger.store, tmp_path / "backup")
    shutil.rmtree(ledger.store / "readings")
    shutil.copytree(tmp_path / "backup/readings", ledger.store / "readings")
    with pytest.raises(InputError, match="whole store"):
        ledger.drain()
    shutil.rmtree(ledger.store)
    shutil.copytree(tmp_path / "backup", ledger.store)
    ledger.drain()
    ledger.check()


@slow
def test_06_engines_take_turns_and_spark_keeps_no_checkpoint(ledger, stack):
    stack.up("spark")
    for turn, part in enumerate(parts(4)):
        ledger.send(part)
        assert (ledger.start_spark if turn % 2 else ledger.start)("--once").ended() == 0
    ledger.check()


def test_07_two_ingesters_of_which_one_is_paused(ledger):
    rng, both = random.Random(0), [ledger.start(), ledger.start()]
    for number, part in enumerate(parts(12 if ALL else 4)):
        ledger.send(part)
        time.sleep(rng.uniform(0, 0.6))
        both[number % 2].own.suspend()
        ledger.send(part.head(50))
        ledger.caught_up(both[1 - number % 2])
        time.sleep(50 if ALL and number == 3 else 0.3)  # past Kafka's session timeout, once
        both[number % 2].own.resume()
    for process in both:
        process.stop()
    ledger.drain()
    ledger.check()


@slow
def test_08_datanodes_and_the_namenode_die(ledger, stack):
    stack.up("hdfs")
    ledger.store, pieces = f"{stack.hdfs}/{ledger.topic}", parts(4)
    process = ledger.start()
    ledger.send(pieces[0])
    ledger.caught_up(process)
    for piece, victims in zip(
        pieces[1:], (["datanode0"], ["datanode0", "datanode1", "datanode2"], ["namenode"]), strict=True
    ):
        ledger.send(piece[:500])
        time.sleep(0.1)
        for victim in victims:
            stack.kill(victim)
        ledger.send(piece[500:])
        if victims == ["datanode0"]:
            ledger.caught_up(process)
        else:
            process.log.clear()  # the HDFS client itself tries an absent NameNode for some minutes
            process.until(lambda: process.said("Trying again") or process.said("refused"), "Noticing")
        stack.up("hdfs")  # the NameNode comes back in safe mode
        ledger.caught_up(process)
    process.stop()
    ledger.drain()
    ledger.check()


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_FSIZE"), reason="needs a limit on another process's files")
def test_09_no_room_to_write(ledger):
    first, second = parts(2)
    ledger.send(first)
    ledger.caught_up(process := ledger.start())
    process.own.rlimit(psutil.RLIMIT_FSIZE, (500, psutil.RLIM_INFINITY))
    ledger.send(second)
    process.until(lambda: process.said("Trying again"), "Noticing")
    assert ledger.count() == len(first)
    process.own.rlimit(psutil.RLIMIT_FSIZE, (psutil.RLIM_INFINITY,) * 2)
    ledger.caught_up(process)
    process.stop()
    ledger.drain()
    ledger.check()


def test_09_what_a_power_cut_leaves(ledger):
    ledger.send(TABLE)
    assert ledger.start("--once", crash=["after-the-commit"]).ended() == KILLED
    log = files(ledger.store, "readings/_delta_log/*.json")[-1]
    log.write_bytes(log.read_bytes()[:400])
    with pytest.raises(InputError, match="cut short"):
        ledger.drain()
    log.write_bytes(b"")
    ledger.drain()
    ledger.check()

    data = files(ledger.store, "readings/part-*")[-1]
    content = data.read_bytes()
    data.write_bytes(b"")
    with pytest.raises(InputError, match=data.name):
        ledger.drain()
    data.write_bytes(content)
    ledger.drain()
    ledger.check()


def test_09_commits_that_succeed_but_report_an_error(ledger, monkeypatch):
    real, failed = DeltaTable.create_write_transaction, set()

    def commit(table, actions, *more, **options):
        real(table, actions, *more, **options)
        if actions and table.table_uri not in failed:
            failed.add(table.table_uri)
            raise DeltaError("the answer was lost")

    monkeypatch.setattr(DeltaTable, "create_write_transaction", commit)
    monkeypatch.setattr(
        Event, "wait", lambda event, seconds=None, wait=Event.wait: wait(event, seconds and 0.01)
    )
    ledger.send(TABLE)
    ledger.drain()
    assert len(failed) == 5
    ledger.check()


def test_10_disorder_on_a_host_that_is_not_in_utc(ledger):
    rng = random.Random(0)
    spans = [("1969-12-20", "1970-01-31T21:00"), ("2020-02-01", "2020-04-02T21:00")]
    table = pl.concat(record(2, *span, "3h") for span in spans)
    table = table.with_columns(
        pl.col("time").dt.replace_time_zone("UTC").dt.convert_time_zone("Europe/London")
    )
    payloads = messages(table)
    rng.shuffle(payloads)
    ahead = message("S000", f"{dt.datetime.now(dt.UTC) + dt.timedelta(365):%Y-%m-%dT%H:%M}Z")
    for part in (
        messages(table.sample(80, seed=0).with_columns(value=2.0)) + payloads[40:] * 2,
        payloads[:600],
    ):
        ledger.send(part)
        ledger.send([ahead], bad=True)
        assert ledger.start("--once", env=os.environ | {"TZ": "Pacific/Kiritimati"}).ended() == 0
    ledger.check(forecasts=False)


@pytest.mark.parametrize("engine", ["local", pytest.param("spark", marks=slow)])
def test_11_bad_messages(ledger, stack, tmp_path, engine):
    bad = [*(payload for payload, _ in BAD), message("unlisted"), b"x" * 900_000]
    (tmp_path / "stations").write_text("S000\r\nS001\r\nS002\r\nA\r\n")
    if engine == "spark":
        stack.up("spark")
    process = (ledger.start_spark if engine == "spark" else ledger.start)("--stations", tmp_path / "stations")
    ledger.send(bad, bad=True)
    ledger.caught_up(process)  # a batch with nothing good in it
    for part in parts(2):
        ledger.send(part)
        ledger.send(bad, bad=True)
    ledger.caught_up(process)
    process.stop()
    ledger.drain()
    ledger.check()
    assert streaming.status(ledger.store).quarantine["count"].sum() == 3 * len(bad)


@slow
def test_12_files_memory_and_lag_stay_bounded(ledger):
    Store.create(ledger.store, keep=12)
    process, samples = ledger.start(), []
    for part in parts(180):
        ledger.send(part)
        time.sleep(0.5)
        count = sum(len(names) for _, _, names in os.walk(ledger.store))
        samples.append((count, process.own.memory_info().rss, len(ledger.acknowledged) - ledger.count()))
    process.stop()
    middle, end = (
        [max(column) for column in zip(*part, strict=True)] for part in (samples[60:120], samples[120:])
    )
    assert end[0] < 1.4 * middle[0]
    assert end[1] < 1.25 * middle[1]
    assert end[2] < len(TABLE) / 10
    ledger.drain()
    ledger.check()
