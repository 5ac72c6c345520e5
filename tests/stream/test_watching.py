import json
import os

import polars as pl
import pytest

from stationcast.api import streaming
from stationcast.api.forecasting import forecast
from stationcast.core.errors import InputError
from stationcast.engines.stream import watcher
from stationcast.engines.stream.kafka import Kafka
from stationcast.store.readings import DAY_OR_MONTH
from stationcast.store.tables import Store
from tests.stream.feeds import assert_same_forecasts, assert_values_as_read, message, record, stored


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


def settle(folder):
    for file in folder.iterdir():
        os.utime(file, (0, file.stat().st_mtime - 10))


def watch(folder):
    settle(folder)
    streaming.run(folder.parent / "store", watch=folder, once=True)
    return streaming.status(folder.parent / "store")


def test_a_growing_file_of_messages_is_read_once_and_by_whole_lines(folder):
    file, second = folder / "feed.jsonl", message(time="2020-01-02")
    file.write_bytes(message() + b"\r\n\n" + second[:20])
    assert watch(folder).stations["readings"].to_list() == [1]
    with file.open("ab") as more:
        more.write(second[20:])
    status = watch(folder)
    assert (status.stations["readings"].to_list(), len(status.quarantine)) == ([2], 0)
    file.write_bytes(
        b"\n".join(message(time=f"2020-02-0{day}") for day in (1, 2, 3))
    )  # a new file, by the old name
    assert watch(folder).stations["readings"].to_list() == [5]


def test_a_growing_table_adds_its_new_rows_and_does_not_undo_a_correction(folder):
    table = record(1, "2020-01-01", "2020-01-31", "1d")
    table[:40].write_csv(folder / "logger.csv")
    watch(folder)
    table.write_csv(folder / "logger.csv")
    assert watch(folder).stations["readings"].to_list() == [len(table)]
    assert_values_as_read(folder.parent / "store", table)
    (folder / "fix.jsonl").write_bytes(message("S000", "2020-01-01", 33.0))
    watch(folder)
    watch(folder)
    assert stored(folder.parent / "store", "daily")["value"].max() == 33


def test_many_files_share_a_commit_and_the_newest_stands(folder):
    def put(name, value, age):
        (folder / name).write_text(f"station,variable,time,value\nA,tmean,2020-01-01,{value}\n")
        os.utime(folder / name, (0, 1e9 - age))

    put("first.csv", 5, 3)
    watch(folder)
    put("wrong.csv", 6, 2)
    put("right.csv", 5, 1)
    (folder / "notes.csv").write_text("nothing to see\n")
    for (name,), rows in record(30, "2020-02-01", "2020-02-02", "1d").group_by("station"):
        rows.write_csv(folder / f"{name}.csv")
    before = Store(folder.parent / "store").readings.version
    assert watch(folder).quarantine["count"].to_list() == [1]
    table = Store(folder.parent / "store").readings
    assert table.version <= before + 3  # vacuum may add two
    assert table.scan(table.files()).collect()["source"].n_unique() == 33
    assert stored(folder.parent / "store", "daily").filter(station="A")["value"].item() == 5


def test_a_file_of_messages_is_read_in_pieces(folder, monkeypatch):
    monkeypatch.setattr(watcher, "_CHUNK", 100)
    (folder / "feed.jsonl").write_bytes(b"\n".join(message(time=f"2020-01-0{day}") for day in range(1, 10)))
    assert watch(folder).stations["readings"].to_list() == [9]


def test_a_lone_date_after_months_is_not_taken_for_a_day(folder):
    store = folder.parent / "store"
    streaming.load(record(1, "2000-01-01", "2012-05-01"), store)
    june = record(1, "2012-06-01", "2012-06-01")
    with pytest.raises(InputError, match="2012-06-01: a lone date may be a day or a month"):
        streaming.load(june, store)
    june.write_csv(folder / "june.csv")
    assert watch(folder).quarantine.select("reason", "count").rows() == [(DAY_OR_MONTH, len(june))]
    for (day,), rows in record(1, "2012-07-01", "2012-07-02", "1d").group_by("time"):
        rows.write_csv(folder / f"{day}.csv")
    assert watch(folder).quarantine["count"].sum() == len(june)
    assert stored(store, "daily")["time"].n_unique() == 2


def test_an_unreadable_file_is_quarantined_once(folder):
    (folder / "notes.csv").write_text("nothing to see\n")
    (folder / "upload.csv.part").write_text("half a")
    watch(folder)
    assert watch(folder).quarantine.select("reason", "count").rows() == [("unreadable file", 1)]


def test_the_commands_from_a_folder_to_forecasts(cli, folder, tmp_path):
    table, store = record(2, "2000-01-01", "2012-06-01"), tmp_path / "store"
    table[:-4].write_csv(tmp_path / "archive.csv")
    (folder / "feed.jsonl").write_bytes(
        b"\n".join(
            [b'"\\u001b[2J\x1b"', *(message(s, "2012-06", v, name) for s, name, _, v in table[-4:].rows())]
        )
    )
    settle(folder)
    assert f"Added {len(table) - 4}" in cli("stream", "load", store, tmp_path / "archive.csv").stdout
    cli("stream", "run", store, "--watch", folder, "--once")
    cli("stream", "forecasts", store, "-o", tmp_path / "latest.parquet")
    assert_same_forecasts(pl.read_parquet(tmp_path / "latest.parquet"), forecast(table, verify=False).table)
    assert_same_forecasts(forecast(store, verify=False).table, forecast(table, verify=False).table)
    shown = cli("stream", "status", store).stdout
    assert ("2012-06-30" in shown, "not JSON" in shown, "\x1b" in shown) == (True, True, False)
    assert json.loads(cli("stream", "status", store, "--json").stdout)["pending"] == 0


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({}, "--brokers"),
        ({"watch": "absent"}, "not a folder"),
        ({"watch": ".", "engine": "spark"}, "reads Kafka"),
        ({"watch": ".", "timezone": "Mars/Olympus"}, "Mars"),
    ],
)
def test_a_bad_request_leaves_no_store(tmp_path, options, text):
    with pytest.raises(InputError, match=text):
        streaming.run(tmp_path / "store", **options)
    assert not (tmp_path / "store").exists()


def test_a_bad_line_of_kafka_settings_is_not_shown(tmp_path):
    (tmp_path / "kafka.conf").write_text("# login\nsasl.password: hunter2=\n")
    with pytest.raises(InputError, match="line 2") as caught:
        Kafka("127.0.0.1:1", tmp_path / "kafka.conf")
    assert "hunter2" not in str(caught.value)
