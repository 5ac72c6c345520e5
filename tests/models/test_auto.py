import datetime as dt

import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter
from statsmodels.datasets import co2

import stationcast
from stationcast.models.auto import memory
from tests.records import ar1, rain, record, season, stations


def skill(table, **options):
    scores = stationcast.backtest(table, **{"horizon": 1} | options).scores
    return scores.filter(season="all", lead=1).row(0, named=True)


def test_blocked_averages_equal_the_plain_recursion():
    values = np.random.default_rng(0).normal(size=(2, 96))
    keep, plain = 0.5 ** (1 / 10), np.zeros((2, 97))
    for step in range(96):
        plain[:, step + 1] = keep * plain[:, step] + (1 - keep) * values[:, step]
    assert memory.faded(values, 10, last_only=False) == pytest.approx(plain[:, 1:])
    assert memory.faded(values, 10, last_only=True) == pytest.approx(plain[:, -1:])


def test_intervals_cover_at_every_lead_and_skill_nears_the_best_possible():
    scores = stationcast.backtest(stations(4, 540), start="2000-01", horizon=3).scores
    pooled = scores.filter(station="all", season="all")
    assert pooled["n"].to_list() == [1200, 1196, 1192]
    assert pooled["cover80"].to_numpy() == pytest.approx(80, abs=3.5)
    assert pooled["cover90"].to_numpy() == pytest.approx(90, abs=3)
    # Knowing the memory of 0.6 would cut the error by 20%, and the true climate a further 2.6%.
    assert 17 < pooled["crps_skill"][0] < 25
    assert pooled["verdict"][0] == "good"


def test_white_noise_shows_no_skill_beyond_chance():
    scores = stationcast.backtest(stations(40, 540, memory=0), start="2005-01", horizon=1).scores.filter(
        season="all"
    )
    assert scores.filter(station="all")["verdict"].item() == "none"
    assert scores.filter(station="all")["crps_skill"].item() > 0, "the reference's own sampling error"
    assert (scores["verdict"] != "none").sum() <= 3


def test_follows_a_station_move():
    values = season(480) + 0.5 * ar1(480, 0.2) - 2 * (np.arange(480) >= 450)
    table = stationcast.forecast(record(values), verify=False).table
    assert (table["mean"].to_numpy() - season(6) < -1.2).all()


def test_one_wild_value_barely_matters():
    values = season(480) + ar1(480, 0.3)
    spoilt = values.copy()
    spoilt[-36] += 40
    clean, other = (stationcast.forecast(record(v), verify=False).table for v in (values, spoilt))
    assert other["mean"].to_numpy() == pytest.approx(clean["mean"].to_numpy(), abs=0.35)
    assert (other["q90"] - other["q10"]).max() < 1.25 * (clean["q90"] - clean["q10"]).max()


def test_spread_follows_the_season():
    spread = np.exp(0.5 * np.cos(2 * np.pi * (np.arange(540) + 0.5) / 12))
    table = stationcast.forecast(record(season(540) + spread * ar1(540, 0)), horizon=12, verify=False).table
    assert ((table["q90"] - table["q10"]) / 2.563).to_numpy() == pytest.approx(spread[:12], rel=0.25)


def test_learns_from_a_neighbour_that_leads():
    weather = ar1(541, 0)
    table = pl.concat(
        [record(season(540) + weather[1:], station="upwind"), record(season(540) + weather[:-1])]
    )
    shared, alone = (
        stationcast.backtest(table, horizon=1, settings={"share": share}).scores.filter(
            station="a", season="all"
        )
        for share in (True, False)
    )
    assert shared["crps_skill"].item() > alone["crps_skill"].item() + 20


@pytest.mark.parametrize("years", [5, 10])
def test_a_short_record_beats_its_own_climatology_and_covers(years):
    table = stations(60, 12 * years + 12, memory=0.3)
    found = skill(table, start=f"{1980 + years}-01")
    assert found["crps_skill"] > 4
    assert 76 < found["cover80"] < 86


def test_daily_skill_fades_with_lead():
    table = record(season(3650, 365.2425) + 3 * ar1(3650, 0.8), freq="daily")
    scores = stationcast.backtest(table, freq="daily", horizon=20, every=2).scores.filter(season="all")
    assert scores["crps_skill"][0] > 30 > 6 > scores["crps_skill"][-1] > -6


def test_dry_months_stay_dry_and_are_marked():
    values = rain(480, dry=range(5))
    table = stationcast.forecast(record(values, "precip"), horizon=12, verify=False).table
    assert table["dry"].to_list() == [True] * 5 + [False] * 7
    assert table["q90"][:5].max() < 2
    assert table["mean"][5:].to_numpy() == pytest.approx(values.reshape(-1, 12).mean(axis=0)[5:], rel=0.2)
    assert (table["q95"] - table["q50"] > 1.4 * (table["q50"] - table["q05"]))[5:].all(), "rain is skewed"


def index(values):
    return record(values).select("time", signal="value")


def test_a_predictor_that_leads_helps_and_useless_ones_do_no_harm():
    weather = ar1(541, 0)
    table = record(season(540) + weather[:-1] + 0.7 * ar1(540, 0, seed=1))
    plain = skill(table)["crps_skill"]
    assert skill(table, predictors=index(weather[1:]))["crps_skill"] > plain + 30
    noise = index(ar1(540, 0.9, 2)).with_columns(**{f"noise{n}": ar1(540, 0.9, n) for n in range(3, 10)})
    assert skill(table, predictors=noise)["crps_skill"] > plain - 0.7


def test_only_the_past_of_a_predictor_is_used():
    anomalies = ar1(540, 0)
    found = skill(record(season(540) + anomalies), predictors=index(anomalies + 0.1 * ar1(540, 0, seed=1)))
    assert found["verdict"] == "none"


def test_a_publication_delay_hides_the_newest_value():
    weather = ar1(541, 0)
    found = skill(record(season(540) + weather[:-1]), predictors=index(weather[1:]), predictor_delay=1)
    assert found["verdict"] == "none"


@pytest.mark.parametrize(("issued", "helps"), [("-20d", True), ("3d", False)])
def test_guidance_counts_only_once_it_is_issued(issued, helps):
    anomalies = ar1(540, 0)
    guidance = record(anomalies + 0.5 * ar1(540, 0, seed=1)).filter(pl.col("time") >= dt.date(2005, 1, 1))
    guidance = guidance.select("time", "value", issued=pl.col("time").dt.offset_by(issued))
    found = skill(record(season(540) + anomalies), predictors=guidance)
    assert found["crps_skill"] > 35 if helps else found["verdict"] == "none"
    assert 70 < found["cover80"] < 92


def test_benchmark_skill(shared):
    from benchmarks import accuracy

    skills = pl.concat(
        accuracy.SCORER["skill_by_series"](panel, accuracy.hindcasts(panel, "auto"))
        for _, panel in accuracy.panels()
    )
    assert len(skills) == 84
    assert 8.3 < skills["crps_skill"].mean() < 11, "far more would be a leak"
    assert 77 < skills["cover80"].mean() < 83


def test_a_steep_trend_is_followed():
    table = stationcast.forecast(record(np.arange(240) + ar1(240), "level"), verify=False).table
    assert table["mean"].to_numpy() == pytest.approx(np.arange(240, 246), abs=2)
    assert (table["q90"] - table["q10"]).max() < 6


@pytest.mark.parametrize("memory", [0.97, 1])
def test_a_series_that_wanders_is_followed_as_well_as_by_persistence(memory):
    walks = lfilter([0.3], [1, -memory], np.random.default_rng(5).normal(size=(8, 480)))
    table = pl.concat(record(season(480) + walk, "level", f"s{n}") for n, walk in enumerate(walks))
    found = skill(table, settings={"share": False})
    assert found["crps_skill_persistence"] > -3
    assert 73 < found["cover80"] < 85


@pytest.mark.parametrize("years", [8, 50])
def test_a_walk_that_drifts_beats_persistence_by_its_drift(years):
    steps = 0.5 + np.random.default_rng(6).normal(size=(8, 12 * years))
    walks = season(12 * years) + 0.3 * steps.cumsum(axis=1)
    table = pl.concat(record(walk, "level", f"s{n}") for n, walk in enumerate(walks))
    found = skill(table, settings={"share": False})
    assert found["crps_skill_persistence"] > 10
    assert 72 < found["cover80"] < 88


def test_carbon_dioxide_at_mauna_loa_is_forecast_to_within_half_a_part_per_million():
    months = co2.load_pandas().data["co2"].resample("MS").mean().to_numpy()
    found = skill(record(months, "level"))
    assert found["rmse"] < 0.5
    assert found["crps_skill_persistence"] > 10
    assert 70 < found["cover80"] < 90
