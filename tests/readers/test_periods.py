"""Hours to days to months, and the faults that users of other tools report."""

import datetime as dt
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr

from stationcast.api.reading import read, readings
from stationcast.core.errors import AmbiguousInputError, InputError
from stationcast.readers.aggregate import aggregate


def days(first, last, without=(), **columns):
    times = pl.date_range(dt.date.fromisoformat(first), dt.date.fromisoformat(last), eager=True)
    table = pl.DataFrame({"date": times}).with_columns(**columns)
    return table.filter(~pl.int_range(pl.len()).is_in(list(without)))


def months(table, **options):
    found = read(table, freq="monthly", **options).table
    return {f"{variable} {time:%Y-%m}": value for _, variable, time, value in found.rows()}


def test_deleted_rows_are_counted_and_never_filled():
    found = read(days("2018-01-01", "2020-12-31", range(50, 1050, 100), tmean=5.0))
    assert np.isnan(found.panel.values).sum() == 10
    assert "10 missing days" in found.notes[-1]


def test_months_are_the_same_whichever_day_they_are_stamped_on():
    firsts = pl.date_range(dt.date(2019, 1, 1), dt.date(2020, 12, 1), "1mo", eager=True)
    stamps = (firsts, firsts.dt.offset_by("14d"), firsts.dt.month_end())
    tables = [read(pl.DataFrame({"date": stamp, "rain": range(24)})).table for stamp in stamps]
    assert tables[0]["time"].equals(firsts)
    assert all(table.equals(tables[0]) for table in tables)


def test_one_date_twice(rows):
    text = "station,date,tmean\nA,2020-01-01,1.5\nA,2020-01-02,2\nA,2020-01-01,{}\n"
    assert len(rows(text.format("1.50"))) == 2
    with pytest.raises(
        AmbiguousInputError, match=r"site.csv: A has two values of tmean for 2020-01-01: 1.5 and 3\."
    ):
        rows(text.format(3))


@pytest.mark.parametrize("written", ["offset", "zone given", "clock only"])
@pytest.mark.parametrize(
    ("zone", "short", "long"),
    [
        ("Europe/Berlin", "2018-03-25", "2018-10-28"),
        ("America/Chicago", "2018-03-11", "2018-11-04"),
        ("America/Sao_Paulo", "2018-11-04", "2018-02-17"),
    ],
)
def test_hourly_local_time_across_clock_changes(rows, zone, short, long, written):
    start = dt.datetime(2018, 2, 1, tzinfo=ZoneInfo(zone)).astimezone(dt.UTC)
    clock = [(start + dt.timedelta(hours=hour)).astimezone(ZoneInfo(zone)) for hour in range(24 * 280)]
    form = "%Y-%m-%dT%H:%M%z" if written == "offset" else "%Y-%m-%d %H:%M"
    text = "time,rain\n" + "".join(f"{time:{form}},1\n" for time in clock)
    found = rows(text, timezone=zone if written == "zone given" else None)
    assert (found.pop(f"site precip {short}"), found.pop(f"site precip {long}")) == (23, 25)
    assert list(found.values()) == [24] * 278


def hours(count, without=(), every=1):
    times = [
        dt.datetime(2020, 1, 1) + dt.timedelta(hours=h) for h in range(0, count, every) if h not in without
    ]
    return pl.DataFrame({"time": times, "tmean": [float(time.hour) for time in times], "rain": 1.0})


def test_a_days_total_needs_every_reading_and_its_mean_three_quarters():
    lost = [24, *range(48, 54), *range(72, 79), *range(97, 108), *range(109, 120)]
    table = read(hours(144, lost)).table.with_columns(pl.col("time").dt.day())
    assert table.filter(variable="precip")["time"].to_list() == [1, 6]
    assert table.filter(variable="tmean")["time"].to_list() == [1, 2, 3, 6]


def test_a_logger_may_change_its_interval():
    table = pl.concat([hours(240, every=3), hours(480, range(240))])
    assert read(table, variables="precip").table["value"].to_list() == [8] * 10 + [24] * 10


def test_the_day_boundary_and_zone_are_stated_and_can_be_set():
    table = hours(72).with_columns(pl.col("time").dt.replace_time_zone("UTC"), rain=pl.int_range(72) // 71)
    assert "begin at 00:00, by UTC" in " ".join(read(table).notes)
    assert read(table, variables="precip", day_start=9).table["time"].dt.day().to_list() == [1, 2]
    tokyo = read(table, variables="precip", timezone="Asia/Tokyo")
    assert tokyo.table["time"].dt.day().to_list() == [2, 3]
    assert readings(table, timezone="Asia/Tokyo").row(0)[2:4] == (dt.datetime(2020, 1, 1, 9), 9 * 3600)
    assert readings(hours(72))["offset"].is_null().all()


def test_extremes_are_derived_on_request():
    assert months(hours(24 * 31), variables="tmin,tmax_extreme") == {
        "tmin 2020-01": 0,
        "tmax_extreme 2020-01": 23,
    }
    table = days("2020-01-01", "2020-01-31", tmin=-pl.int_range(31), tmax=pl.int_range(31))
    found = months(table, variables="tmean,tmin_extreme,tmax")
    assert found == {"tmean 2020-01": 0, "tmin_extreme 2020-01": -30, "tmax 2020-01": 15}
    with pytest.raises(InputError, match=r"no monthly precip.*tmax, tmin"):
        months(table, variables="rain")


def test_a_month_without_rain_rows_is_missing_not_dry():
    assert list(months(days("2020-04-01", "2020-06-30", range(30, 61), rain=0.0))) == [
        "precip 2020-04",
        "precip 2020-06",
    ]


def test_totals_follow_the_length_of_the_month():
    found = months(days("2020-01-01", "2021-02-28", rain=1.0))
    assert [found[f"precip {month}"] for month in ("2020-01", "2020-02", "2021-02")] == [31, 29, 28]


def test_a_month_that_ends_on_the_ninth_is_not_observed():
    assert list(months(days("2020-01-01", "2020-02-09", rain=1.0, tmean=1.0))) == [
        "precip 2020-01",
        "tmean 2020-01",
    ]


def test_the_future_is_left_out_with_a_warning():
    today = dt.date.today()
    found = read(days(str(today - dt.timedelta(40)), str(today + dt.timedelta(400)), tmean=1.0))
    assert found.table["time"].max() <= today + dt.timedelta(2)
    assert any(note.startswith("Warning") and "future" in note for note in found.notes)


def test_later_values_never_change_earlier_ones():
    table = days(
        "2010-01-01", "2019-12-31", tmean=10 + pl.int_range(pl.len()) % 7, rain=pl.int_range(pl.len()) % 9
    )
    cut = dt.date(2013, 1, 1)
    spoilt = table.with_columns(
        pl.col("tmean", "rain") * pl.when(pl.col("date") >= cut).then(100).otherwise(1)
    )
    before = [read(one, freq="monthly").table.filter(pl.col("time") < cut) for one in (table, spoilt)]
    assert len(before[0]) == 72
    assert before[0].equals(before[1])


def test_months_agree_with_xclim_under_the_wmo_rule():
    from xclim.core.missing import missing_wmo

    random = np.random.default_rng(0)
    times = pd.date_range("2000-01-01", "2009-12-31")
    values = random.normal(10, 5, len(times))
    values[random.random(len(times)) < 0.28] = np.nan
    array = xr.DataArray(values, {"time": times})
    expected = array.resample(time="MS").mean().where(~missing_wmo(array, "MS", nm=11, nc=5)).dropna("time")
    table = pl.DataFrame({"station": "A", "variable": "tmean", "time": times.to_numpy(), "value": values})
    found = aggregate(table, "monthly", step="daily")
    assert 30 < len(found) < 110
    assert found["time"].to_list() == list(expected.indexes["time"].date)
    np.testing.assert_allclose(found["value"], expected)


def test_daily_and_monthly_inputs_meet_at_the_month():
    monthly = pl.DataFrame({"date": ["2019-11", "2019-12"], "rain": [5, 6]})
    both = [monthly, days("2020-01-01", "2020-01-31", rain=1)]
    assert read(both).table["value"].to_list() == [5, 6, 31]
    with pytest.raises(InputError, match="Use --freq monthly"):
        read(both, freq="daily")
