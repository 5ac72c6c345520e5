import datetime as dt
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
import pytest
from deltalake import DeltaTable

from stationcast.core.errors import InputError
from stationcast.store.delta import CROWD, Table
from stationcast.store.tables import VALUES, Store


def add(table, value, station="A", day=1, marks=None):
    row = {
        "station": station,
        "variable": "tmean",
        "time": dt.date(1850, 1, day),
        "value": value,
        "stated": True,
    }
    return table.commit(table.write(pl.DataFrame(row).with_columns(batch=table.refresh().version + 1)), marks)


def values(table):
    return (
        table.current(table.scan(table.refresh().files()))
        .sort("station", "time")
        .collect()["value"]
        .to_list()
    )


@pytest.fixture
def table(tmp_path):
    table = Table(str(tmp_path / "a table [1] 100%"), VALUES)
    table.create(keep=2)
    return table


def test_a_stale_writer_is_refused_and_adds_nothing(table):
    rival = Table(table.uri, VALUES)
    assert rival.mark("offset") is None
    assert add(table, 1.0, marks={"offset": (None, 5)})
    assert not add(rival, 2.0, marks={"offset": (None, 5)})
    assert (values(rival), rival.mark("offset")) == ([1.0], 5)


def test_writers_that_race_each_commit_once(table):
    def write(station):
        own = Table(table.uri, VALUES)
        return [add(own, 1.0, station, day) for day in range(1, 9)]

    with ThreadPoolExecutor(4) as pool:
        assert all(map(all, pool.map(write, "ABCD")))
    assert DeltaTable(table.uri).scan().read_all().num_rows == 32


def test_compaction_keeps_values_marks_and_what_is_new(table):
    for number in range(CROWD + 2):
        add(table, float(number), day=number % 3 + 1, marks={"offset": (number or None, number + 1)})
    before, covered = values(table), table.version - 1
    table.compact(covered)
    assert [file.rows for file in table.files()] == [3, 1]
    assert (values(table), table.mark("offset")) == (before, CROWD + 2)
    assert table.scan(table.since(covered)).collect()["value"].to_list() == [CROWD + 1]


def test_vacuum_deletes_only_what_is_old_and_unused(table):
    add(table, 1.0)
    rows = table.scan(table.files()).collect()
    orphan = table.write(rows)
    time.sleep(2.1)
    fresh = table.write(rows)
    table.vacuum()
    assert {path.name for path in Path(table.uri).glob("*.parquet")} == {
        f.name for f in table.files() + fresh
    }
    with pytest.raises(TimeoutError):  # as for a writer that was paused
        table.commit(orphan)


def test_files_are_skipped_by_station_and_date(table):
    add(table, 1.0, "A", 1)
    add(table, 2.0, "Ö", 20)
    Path(table.uri, table.files()[0].name).unlink()
    assert table.scan(table.files(), ["B", "Ö"]).collect()["value"].to_list() == [2.0]
    assert len(table.scan(table.files(), dates=(dt.date(1850, 1, 2), dt.date(1851, 1, 1))).collect()) == 1
    with pytest.raises(InputError, match="should hold"):
        table.verify()


def test_data_is_on_the_disk_before_the_log_and_the_log_before_the_answer(table, monkeypatch):
    synced, real = [], os.fsync
    log = Path(table.uri, "_delta_log", f"{1:020}.json")
    monkeypatch.setattr(
        os, "fsync", lambda handle: (synced.append((os.fstat(handle).st_ino, log.exists())), real(handle))
    )
    add(table, 1.0)
    assert (Path(table.uri, table.files()[0].name).stat().st_ino, False) in synced
    assert (log.stat().st_ino, True) in synced


def test_a_folder_with_other_files_is_not_made_a_store(tmp_path):
    (tmp_path / "thesis.docx").touch()
    with pytest.raises(InputError, match=r"thesis\.docx"):
        Store.create(tmp_path)
    with pytest.raises(InputError, match="is a file"):
        Store.create(tmp_path / "thesis.docx")


def test_a_store_keeps_its_days(tmp_path):
    Store.create(tmp_path, "Asia/Kolkata", 9)
    assert Store.create(tmp_path).days.day_start == 9
    with pytest.raises(InputError, match="Asia/Kolkata, not UTC"):
        Store.create(tmp_path, "UTC")
