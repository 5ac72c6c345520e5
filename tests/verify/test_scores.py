"""Scores against the `scores` package and against brute force."""

import numpy as np
import polars as pl
import pytest
import scores as oracle
import xarray as xr
from polars.testing import assert_frame_equal

import stationcast
from stationcast.core.forecast import DECILES, NORMAL, chance_below, quantiles, sample_quantiles
from stationcast.verify import measures, resampling
from stationcast.verify.scores import Scores
from tests.records import ar1, rain, record, season, stations


@pytest.fixture(scope="module")
def result():
    table = pl.concat([stations(2, 480), record(rain(480, dry=[3]), "precip", "s000")])
    return stationcast.backtest(table, models="auto,climatology", horizon=2)


@pytest.mark.parametrize("variable", ["tmean", "precip"])
def test_scores_recomputed_from_the_exported_hindcasts(result, tmp_path, variable):
    result.save(tmp_path)
    chosen = {"station": "s000", "variable": variable, "model": "auto", "lead": 2}
    reported = pl.read_csv(tmp_path / "scores.csv").filter(**chosen, season="all").row(0, named=True)
    rows = pl.read_parquet(tmp_path / "hindcasts.parquet").filter(**chosen)
    column = {name: xr.DataArray(rows[name].to_numpy()) for name in rows.select(pl.col(pl.Float64)).columns}
    mean, seen, continuous = column["mean"], column["observed"], oracle.continuous
    crps = 0.2 * sum(continuous.quantile_score(column[name], seen, level) for name, level in DECILES.items())
    brier = oracle.probability.brier_score
    expected = {
        "n": 119,
        "rmse": continuous.rmse(mean, seen),
        "mae": continuous.mae(mean, seen),
        "bias": continuous.additive_bias(mean, seen),
        "r": continuous.correlation.pearsonr(mean, seen),
        "acc": continuous.correlation.pearsonr(mean - column["normal"], seen - column["normal"]),
        "crps": crps,
        "rps": brier(column["p_below"], (seen < column["tercile_low"]).astype(float))
        + brier(column["p_above"], (seen > column["tercile_high"]).astype(float)),
        "crps_skill": 100 * (1 - crps / column["climatology_crps"].mean()),
        "crps_skill_trend": 100 * (1 - crps / column["trend_crps"].mean()),
    }
    if variable == "tmean":
        expected["mape"] = 100 * abs(mean / seen - 1).mean()
        expected["cover80"] = 100 * ((column["q10"] <= seen) & (seen <= column["q90"])).mean()
    assert {name: reported[name] for name in expected} == pytest.approx(
        {k: float(v) for k, v in expected.items()}
    )
    assert reported["crps_skill_low"] < reported["crps_skill"] < reported["crps_skill_high"]


def test_crps_from_deciles_is_close_to_the_ensembles():
    seen = np.random.default_rng(0).normal(size=500)
    exact = oracle.probability.crps_for_ensemble(
        xr.DataArray(NORMAL, dims="member"), xr.DataArray(seen), "member"
    )
    assert measures.crps(seen, quantiles(NORMAL, list(DECILES.values()))).mean() == pytest.approx(
        float(exact), rel=0.025
    )


def test_skill_equals_the_independent_scorers(shared):
    from benchmarks.accuracy import SCORER

    panel = pl.read_parquet(shared / "data/panels/uk.parquet")
    found = stationcast.backtest(panel, models="trend", start="2011-01", horizon=1)
    theirs = SCORER["skill_by_series"](panel, found.table).sort("station", "variable")
    ours = found.scores.filter(pl.col("station") != "all", season="all")
    assert_frame_equal(*(side.select("crps_skill", "rmse_skill", "cover80") for side in (ours, theirs)))


def test_mape_is_flagged_and_never_aborts(result):
    notes = dict(result.scores.filter(station="s000", season="all").select("variable", "mape_note").rows())
    assert notes["precip"].startswith("undefined")
    assert notes["tmean"].startswith("unreliable")
    assert result.scores.filter(variable="precip", season="all")["mape"].count() == 0


def test_climatology_has_no_skill_over_itself_and_seasons_add_up(result):
    own = result.scores.filter(model="climatology")
    assert own["crps_skill"].abs().max() < 0.5
    counts = own.filter(station="all", variable="tmean", lead=1)
    assert dict(counts.select("season", "n").rows()) == {
        "DJF": 60,
        "MAM": 60,
        "JJA": 60,
        "SON": 60,
        "all": 240,
    }


def test_the_paired_test_tells_models_apart_only_where_they_differ(result):
    tests = result.comparisons.filter(lead=1)
    assert tests.filter(variable="tmean")["p_value"].item() < 0.01
    assert tests.filter(variable="precip")["p_value"].item() > 0.01


def test_sums_add_across_stations(result):
    table = result.table.with_columns(block=pl.col("origin").dt.year() - 2009)
    whole, parts = (
        Scores.added([Scores.of(part) for part in some]) for some in ([table], table.partition_by("station"))
    )
    assert_frame_equal(whole.pooled(), parts.pooled())
    assert_frame_equal(whole.reliability, parts.reliability)
    assert whole.pit["n"].sum() == len(table)


def test_the_test_and_the_interval_hold_their_levels():
    rng = np.random.default_rng(1)
    score, reference = rng.gamma(20, size=(2, 2000, 20))
    assert (resampling.p_value(reference - score) <= 0.05).mean() == pytest.approx(0.05, abs=0.02)
    low, high = resampling.skill_interval(score, reference).T
    assert ((low < 0) & (high > 0)).mean() == pytest.approx(0.9, abs=0.04)


def test_quantile_helpers_equal_numpy():
    samples = np.random.default_rng(0).normal(size=(5, 30))
    members = np.sort(samples)
    levels = [0.05, 0.3, 0.77]
    assert quantiles(members, levels) == pytest.approx(np.quantile(members, levels, axis=1, method="hazen").T)
    assert chance_below(members, quantiles(members, [0.3])[:, 0]) == pytest.approx(0.3)
    samples[samples > 1] = np.nan
    assert sample_quantiles(samples, levels) == pytest.approx(np.nanquantile(samples, levels, axis=1).T)


def test_verified_skill_does_not_use_the_future_of_its_hindcasts():
    values = season(540) + ar1(540, 0)
    table = stationcast.forecast(record(values)).table
    assert table["skill"].max() < 8
    assert (table["verdict"] == "none").sum() >= 5
