"""format-1.zip is a store as the first release wrote it. Later releases must open it: never remake it."""

import datetime as dt
import shutil
from pathlib import Path

import pytest

from stationcast.api import streaming
from stationcast.api.reading import read
from stationcast.core.errors import InputError
from tests.stream.feeds import message


@pytest.fixture
def store(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format-1.zip"), tmp_path)
    return tmp_path


def test_a_store_of_format_1_is_read(store):
    months = read(store, freq="monthly").table
    assert (len(months), months.row(0)) == (60, ("Aå", "tmean", dt.date(2015, 1, 1), -4))
    assert read(store, freq="daily").table.rows() == [("Aå", "precip", dt.date(2020, 1, 1), 12)]
    assert streaming.latest(store).table["time"].to_list() == [dt.date(2020, 1, 1), dt.date(2020, 2, 1)]
    status = streaming.status(store)
    assert (status.pending, status.stations["readings"].to_list(), status.skill["n"].to_list()) == (
        1,
        [85],
        [1],
    )
    assert streaming.quarantine(store).table.select("reason", "payload").rows() == [("not JSON", b"{")]


def test_a_store_of_format_1_goes_on(store):
    feed = streaming.Feed(store, streaming.schedule(model="climatology", horizon=2))
    feed.append([message("Aå", "2020-01", 3.0), message("Aå", "2015-01", 9.0)])
    feed.update()
    assert set(streaming.latest(store).table["origin"]) == {dt.date(2020, 1, 1)}
    assert read(store, freq="monthly").table["value"][0] == -4  # its revision is the higher


def test_a_later_format_is_refused(store):
    (store / "stationcast.json").write_text('{"format": 2}')
    with pytest.raises(InputError, match="Upgrade"):
        read(store)
