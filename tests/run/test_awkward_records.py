"""Records that trip up other tools."""

import datetime as dt

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import stationcast
from stationcast import InputError
from stationcast.core.forecast import QUANTILES
from stationcast.run.groups import group_numbers
from tests.records import ar1, rain, record, season, stations

MODELS = ["auto", "climatology", "trend", "persistence", "seasonal-naive"]
NUMBERS = ["mean", *QUANTILES]
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.mark.parametrize("model", MODELS)
def test_a_constant_series(model):
    table = stationcast.forecast(record(np.full(48, 7.0)), model=model).table
    assert (table.select(NUMBERS).to_numpy() == 7).all()
    assert set(table["status"]) == {"constant series"}


@pytest.mark.parametrize("model", MODELS)
def test_a_desert_is_finite_and_leaves_others_alone(model):
    wet, desert = record(rain(121), "precip", "wet"), record(np.arange(121) == 60, "precip", "desert")
    both = stationcast.forecast(
        pl.concat([wet, desert.with_columns(pl.col("value") * 20)]), model=model
    ).table
    assert np.isfinite(both.select(NUMBERS).to_numpy()).all()
    assert both.filter(station="desert")["q80"].max() < 1
    alone = stationcast.forecast(wet, model=model).table
    assert both.filter(station="wet")["mean"].to_numpy() == pytest.approx(alone["mean"].to_numpy(), rel=1e-9)


@pytest.mark.parametrize("model", MODELS)
def test_physical_bounds(model):
    hours = 24 * np.resize([31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31], 240)
    table = pl.concat(
        [
            record(rain(240, dry=range(5)), "precip"),
            record((98 + 3 * ar1(240)).clip(0, 100), "rh"),
            record((hours - 5 + 30 * ar1(240)).clip(0, hours), "sunshine"),
        ]
    )
    found = stationcast.forecast(table, model=model, horizon=12, verify=False).table
    values = found.select(NUMBERS).to_numpy().reshape(3, 12, -1)
    assert values.min() >= 0
    assert values[1].max() <= 100
    assert (
        values[2].max(axis=1) <= 24 * found["time"][:12].dt.month_end().dt.day().cast(int).to_numpy()
    ).all()
    assert (np.diff(values[..., 1:]) >= 0).all()
    assert found.select(pl.sum_horizontal("^p_.*$")).to_numpy() == pytest.approx(1)


def test_fourteen_months_are_refused_with_what_is_needed():
    with pytest.raises(InputError, match="14 months observed, 24 needed"):
        stationcast.forecast(record(season(14)))
    with pytest.raises(InputError, match="needs 24 months"):
        stationcast.backtest(record(season(14)))


@pytest.mark.parametrize("length", [24, 25, 30, 37, 61])
@pytest.mark.parametrize("product", ["periods", "seasons", "spi3"])
def test_the_shortest_records_work(length, product):
    table = stationcast.forecast(record(rain(length), "precip", start="2000-05"), product=product).table
    assert np.isfinite(table.select(NUMBERS).to_numpy()).all()


def test_short_and_stale_series_keep_their_rows_and_stop_nothing():
    table = pl.concat(
        [
            record(season(360) + ar1(360), station="open"),
            record(season(240) + ar1(240), station="closed"),
            record(season(14), station="new", start="2008-11"),
            record(season(357) + ar1(357), station="late"),
        ]
    )
    result = stationcast.forecast(table)
    first = {row["station"]: row for row in result.table.filter(lead=1).iter_rows(named=True)}
    assert first["closed"]["status"] == "stale: the record ends in 1999-12"
    assert first["new"]["status"] == "too short: 14 months observed, 24 needed"
    assert first["closed"]["mean"] is first["new"]["mean"] is first["closed"]["skill"] is None
    assert first["open"]["status"] == first["late"]["status"] == "ok"
    assert set(result.table["origin"]) == {dt.date(2009, 12, 1)}
    assert sum("stale" in note for note in result.notes) == 1


def test_a_time_of_year_that_was_never_observed_is_not_forecast():
    summers = np.where(np.isin(np.arange(357) % 12, [5, 6, 7, 8]), season(357) + ar1(357), np.nan)
    table = stationcast.forecast(record(summers), horizon=12).table
    assert table["mean"].is_not_null().to_list() == [False] * 8 + [True] * 4
    assert table["status"][0] == "never observed at this time of year"


def test_a_failed_model_falls_back_by_name():
    class Diverges:
        def fit(self, past):
            return {}

        def forecast(self, params, past, horizon):
            members = np.zeros((len(past), horizon, 3)) + np.arange(3)
            members[0, -1, 1] = np.inf
            return stationcast.Forecast(members)

    table = stationcast.forecast(stations(2, 120), model=Diverges, horizon=2, verify=False).table
    assert table["status"].to_list() == ["fallback to auto: no finite forecast"] * 2 + ["ok"] * 2
    assert set(table["model"]) == {"Diverges"}
    assert table["mean"].to_numpy() == pytest.approx([*season(2), 1, 1], abs=2)


def test_gaps_are_never_scored_and_the_origin_is_the_cut():
    values = season(240) + ar1(240)
    values[[200, 201, 230]] = np.nan
    result = stationcast.backtest(record(values), start="1995-01", horizon=1)
    assert len(result.table) == 60
    assert result.table["mean"].null_count() == 0
    assert result.scores.filter(season="all")["n"].item() == 57


def test_groups_are_bounded_and_do_not_depend_on_order_or_cores():
    numbers = group_numbers(f"s{n:03}" for n in range(130))
    assert np.bincount(list(numbers.values())).tolist() == [44, 43, 43]
    table = stations(70, 60)
    one = stationcast.forecast(table, jobs=1)
    two = stationcast.forecast(table.sample(fraction=1, shuffle=True, seed=0), jobs=2)
    assert_frame_equal(one.table, two.table)
    assert_frame_equal(one.scores, two.scores)


def test_a_station_called_all_keeps_its_own_scores():
    table = stations(2, 240).with_columns(pl.col("station").replace("s000", "all"))
    scores = stationcast.backtest(table, horizon=1).scores.filter(season="all")
    assert scores.select("station", "n").rows() == [("all stations", 240), ("all", 120), ("s001", 120)]
