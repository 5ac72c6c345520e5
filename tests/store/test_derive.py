import datetime as dt
import random

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from stationcast.api import streaming
from stationcast.api.reading import read
from stationcast.store import derive, readings
from stationcast.store.derive import Deriver
from stationcast.store.messages import Payloads, Rules, encode, parse
from stationcast.store.tables import Store
from tests.stream.feeds import assert_values_as_read, message, messages, record, stored


@pytest.fixture
def store(tmp_path):
    return Store.create(tmp_path / "store")


def send(store, payloads, pieces=1, wait=1e6):
    size = -(-len(payloads) // pieces)
    for start in range(0, len(payloads), size):
        readings.append(
            store.readings, parse(Payloads(payloads[start : start + size]), Rules(store.days)), "test"
        )
        if wait is not None:
            Deriver(store, wait).catch_up()


@pytest.mark.parametrize("seed", range(3))
def test_resent_late_corrected_and_shuffled_readings_end_as_in_a_batch(store, seed):
    rng = random.Random(seed)
    table = record(2, "1969-12-01", "1970-02-28T21:00", "3h", seed=seed)
    table = table.filter(pl.Series([rng.random() > 0.004 for _ in range(len(table))]))
    wrong = messages(table.sample(60, seed=seed).with_columns(pl.col("value") + 5))
    right = messages(table)
    right += rng.sample(right, 300)
    if seed:
        rng.shuffle(right)
    send(store, wrong + right, pieces=9)
    Deriver(store, 0).catch_up()
    assert_values_as_read(store.uri, table)


def test_a_higher_revision_stands_whatever_comes_after(store):
    send(store, [message(value=2, revision=1), message(value=1), message(value=1)], pieces=2)
    assert stored(store.uri, "daily")["value"].to_list() == [2]


def test_a_total_is_withdrawn_when_the_true_interval_shows(store):
    def rain(hours):
        return [message(time=f"2020-01-01T{hour:02}:00", variable="precip") for hour in hours]

    send(store, rain([0, 6, 12, 18]))
    assert stored(store.uri, "daily")["value"].to_list() == [4]
    send(store, rain([1, 2, 3, 4, 5]))
    assert stored(store.uri, "daily").is_empty()


def test_a_day_closes_with_its_last_reading_and_is_readable_before(store):
    table = record(1, "2020-01-01", "2020-01-01T23:00", "1h", ["tmean"])
    send(store, messages(table[:-1]), pieces=23)
    assert stored(store.uri, "daily").is_empty()
    assert_frame_equal(read(store.uri).table, read(table[:-1]).table)
    send(store, messages(table[-1]))
    assert_values_as_read(store.uri, table, ["daily"])


def test_reading_a_store_sees_what_nothing_has_aggregated(store):
    table = record(2, "2020-01-01", "2020-03-31", "1d")
    send(store, messages(table[:100].with_columns(value=1.0)))
    send(store, messages(table), wait=None)
    for options in ({}, {"freq": "monthly"}, {"freq": "monthly", "variables": "precip"}):
        assert_frame_equal(read(store.uri, **options).table, read(table, **options).table)


def test_days_of_23_and_25_hours(tmp_path):
    store = Store.create(tmp_path, "Europe/Berlin")
    for start in (dt.datetime(2020, 3, 27, 23), dt.datetime(2020, 10, 23, 22)):
        hours = [f"{start + dt.timedelta(hours=hour):%Y-%m-%dT%H:%M}Z" for hour in range(73)]
        send(store, [message(time=time, variable="precip") for time in hours], pieces=4)
    assert stored(store.uri, "daily")["value"].to_list() == [24, 23, 24, 24, 25, 24]


def test_a_gauge_read_each_morning_gives_daily_values(store):
    table = record(1, "2020-01-01T09:00", "2020-02-29T09:00", "24h")
    send(store, messages(table)[:8], pieces=8)
    send(store, messages(table)[8:], pieces=3)
    assert_values_as_read(store.uri, table)


def test_a_stated_month_stands_over_its_days(store):
    send(
        store,
        [message("S000", "2020-01", 30.0), *messages(record(1, "2020-01-01", "2020-02-29", "1d", ["tmean"]))],
        4,
    )
    values = stored(store.uri, "monthly")["value"]
    assert values[0] == 30
    assert values[1] < 10


def test_a_backlog_is_taken_in_steps_and_shards(store, monkeypatch):
    monkeypatch.setattr(derive, "_STEP", 3000)
    monkeypatch.setattr(derive, "_SHARD", 100)
    table = record(70, "2020-01-01", "2020-01-31T18:00", "6h", ["precip"])
    send(store, messages(table), pieces=6, wait=None)
    Deriver(store, 1e6).catch_up()
    assert_values_as_read(store.uri, table)
    assert derive.stations(store)["readings"].sum() == len(table)


def test_a_rival_with_an_older_snapshot_cannot_undo_a_correction(store):
    send(store, [message(value=1)])
    send(store, [message(value=2)], wait=None)

    def overtaken(work, items):
        results = list(map(work, items))
        if store.readings.version == 2:
            send(Store(store.uri), [message(value=1)])
        return results

    Deriver(store, 1e6, overtaken).catch_up()
    assert stored(store.uri, "daily")["value"].to_list() == [1]


def test_loading_a_file_again_adds_only_what_changed(tmp_path):
    table = record(2, "2020-01-01", "2020-02-29", "1d")
    assert streaming.load(table, tmp_path) == len(table)
    table[5, "value"] = 20.5
    assert streaming.load(table, tmp_path) == 1
    assert_values_as_read(tmp_path, table)


def test_the_ten_minute_file_gives_the_same_days_streamed_as_read(store, shared):
    file = shared / "data/daily/jena_10min.csv.gz"
    rows = streaming._rows(file, {}).sort("time", maintain_order=True)
    send(store, encode(rows).cast(pl.Binary).to_list(), pieces=7)
    Deriver(store, 0).catch_up()
    assert_values_as_read(store.uri, file)
