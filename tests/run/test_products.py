import datetime as dt

import numpy as np
import polars as pl
import pytest

import stationcast
from stationcast import InputError
from stationcast.run import products
from tests.records import ar1, rain, record, season, stations


def outlook(table, **options):
    return stationcast.forecast(table, **{"verify": False} | options).table


@pytest.mark.parametrize(
    ("start", "length", "asked", "named"),
    [
        ("1950", 12 * 75, None, "1991-2020"),
        ("1950", 12 * 71 - 1, None, "1981-2010"),
        ("1997", 12 * 28, None, "1991-2020"),
        ("2000", 12 * 25, None, "2000-2024"),
        ("1950", 12 * 75, "1961-1990", "1961-1990"),
    ],
)
def test_the_normals_period_is_named_and_used(start, length, asked, named):
    table = record(ar1(length), start=start)
    row = outlook(table, normals=asked).row(0, named=True)
    assert row["normals"] == named
    first, last = map(int, named.split("-"))
    then = table.filter(
        pl.col("time").dt.year().is_between(first, last), pl.col("time").dt.month() == row["time"].month
    )
    assert row["normal"] == pytest.approx(then["value"].mean())
    assert [row["tercile_low"], row["tercile_high"]] == pytest.approx(
        np.quantile(then["value"], [1 / 3, 2 / 3])
    )


def test_normals_outside_the_record_are_refused():
    with pytest.raises(InputError, match="1901-1930"):
        outlook(record(ar1(120)), normals="1901-1930")


def test_seasons_add_totals_and_weigh_means_by_days():
    table = pl.concat([record(rain(480), "precip"), record(season(480) + ar1(480))])
    months, seasons = outlook(table), outlook(table, product="seasons")
    assert seasons["time"][:4].to_list() == months["time"][:4].to_list()
    assert seasons["mean"][0] == pytest.approx(months["mean"][:3].sum(), rel=0.01)
    assert seasons["mean"][4] == pytest.approx(
        np.average(months["mean"][6:9], weights=[31, 29, 31]), abs=0.01
    )


@pytest.mark.parametrize("memory", [0, 0.8])
def test_seasons_are_calibrated_whatever_the_memory(memory):
    scores = stationcast.backtest(
        stations(12, 540, memory), product="seasons", start="2005-01", horizon=2
    ).scores
    assert scores.filter(station="all", season="all")["cover80"].to_numpy() == pytest.approx(80, abs=4)


def test_a_year_joins_observed_and_forecast_months():
    values = rain(490)
    table = record(values, "precip")
    year = outlook(table, product="years").row(0, named=True)
    assert (year["time"], year["lead"]) == (dt.date(2020, 1, 1), 2)
    assert year["mean"] == pytest.approx(values[-10:].sum() + outlook(table)["mean"][:2].sum(), rel=0.005)


def test_the_chance_of_a_threshold_agrees_with_the_quantiles():
    table = record(rain(480), "precip")
    row = outlook(table, thresholds={"precip": outlook(table)["q80"][0]}).row(0, named=True)
    assert (row["p_over"], row["p_under"]) == pytest.approx((0.2, 0.8))
    with pytest.raises(InputError, match="threshold for 'rain'"):
        outlook(table, thresholds={"rain": 1})


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("span", [3, 6])
def test_spi_agrees_with_xclim(span):
    import xarray as xr
    from xclim.compute import standardized_precipitation_index

    values = rain(492) + 1
    result = stationcast.backtest(
        record(values, "precip"), product=f"spi{span}", start="2011-01", horizon=1
    ).table
    assert set(result["normals"]) == {"1981-2010"}
    rate = xr.DataArray(
        values, {"time": xr.date_range("1980", periods=492, freq="MS")}, attrs={"units": "mm/d"}
    )
    theirs = standardized_precipitation_index(
        rate,
        freq=None,
        window=span,
        method="APP",
        fitkwargs={"floc": 0},
        cal_start="1981-01-01",
        cal_end="2010-12-31",
    )
    assert result["observed"].to_numpy() == pytest.approx(theirs.values[-120:].clip(-3.09, 3.09), abs=0.01)


def test_spi_joins_observed_months_and_stays_finite_in_a_dry_climate():
    values = rain(480)
    values[-2:] = 0
    table = outlook(record(values, "precip"), product="spi3")
    assert table["p_under"][0] > 0.8 > 0.3 > table["p_under"][3]
    dry = outlook(record(rain(480, dry=range(9)), "precip"), product="spi3", horizon=12)
    assert np.isfinite(dry.select("mean", "^q..$").to_numpy()).all()
    assert abs(dry["q50"][5]) < 0.5, "no rain where there never is any is no drought"
    assert products.spi(np.array([0.0, 0.3]), products.gamma_fit(np.zeros(30))).tolist() == [0, 0]


def test_spi_says_when_a_past_month_is_missing():
    values = rain(480)
    values[-2] = np.nan
    table = outlook(record(values, "precip"), product="spi3")
    assert table["status"][:2].to_list() == ["a past month that it needs is missing", "ok"]
