import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter

from stationcast.core import calendar
from stationcast.studies import scoring


def predictions(observed, task="a task", variable="precip", seed=0, **models):
    time = calendar.dates(np.arange(len(observed)), "monthly")
    return pl.concat(
        pl.DataFrame(
            {"task": task, "variable": variable, "period": "test", "model": name, "seed": seed}
            | {
                "origin": time,
                "time": time,
                "lead": 1,
                "observed": observed,
                "predicted": values,
                "status": "ok",
            },
            nan_to_null=True,
        )
        for name, values in models.items()
    )


def scores(table):
    table = scoring.shared_cases(table)
    return scoring.scores(table, scoring.compare(table), "jinan")


def test_a_countable_case():
    observed = np.array([0.0, 2, 4, 10])
    row = scores(predictions(observed, ours=observed + np.array([1, -1, 1, -3]), climatology=np.full(4, 4.0)))
    ours, flat = row.rows(named=True)
    assert ours["rmse"] == pytest.approx(np.sqrt(3))
    assert ours["mae"] == 1.5
    assert ours["r2"] == pytest.approx(1 - 12 / 56)
    assert ours["r"] == pytest.approx(np.corrcoef(observed, [1, 1, 5, 7])[0, 1])
    assert ours["mape"] == pytest.approx(100 * (1 / 2 + 1 / 4 + 3 / 10) / 3)
    assert "observations of zero (1)" in ours["mape_note"]
    assert ours["verdict"] == "too few cases"
    assert (flat["r"], flat["r2"]) == (None, 0)


def test_models_share_their_cases_and_a_failed_one_keeps_its_row():
    observed = np.arange(1.0, 7)
    late = np.where(observed > 2, observed, np.nan)
    table = scores(predictions(observed, ours=observed[::-1], failed=observed * np.nan, climatology=late))
    assert table["n"].to_list() == [4, 0, 4]
    assert table["mae"].to_list() == [2.5, None, 0]


def test_seeds_give_a_mean_and_a_spread():
    observed = np.arange(1.0, 7)
    table = pl.concat(predictions(observed, seed=seed, ours=observed + seed) for seed in (1, 2, 3))
    assert scores(table).select("rmse", "rmse_sd", "rmse_min", "rmse_max", "seeds").row(0) == (2, 1, 1, 3, 3)


@pytest.mark.parametrize(("cases", "memory"), [(52, 0.3), (366, 0.8)])
def test_false_alarms_are_near_their_level_and_a_real_gain_is_found(cases, memory):
    rng = np.random.default_rng(0)
    tables = []
    for trial in range(800):
        shared, *own = lfilter([1], [1, -memory], rng.normal(size=(4, cases)))
        models = {"same": shared + own[0], "good": 0.4 * (shared + own[1]), "climatology": shared + own[2]}
        tables.append(predictions(np.zeros(cases), str(trial), **models))
    found = scoring.compare(pl.concat(tables)).filter(other="climatology")
    assert 0.03 <= (found.filter(model="same")["verdict"] != scoring.ALIKE).mean() <= 0.08
    assert (found.filter(model="good")["verdict"] == scoring.BETTER).mean() > 0.9


def test_a_path_from_one_origin_gets_no_significance():
    table = predictions(np.zeros(120), ours=np.ones(120), climatology=np.full(120, 2.0))
    assert scoring.compare(table)["verdict"].item() == scoring.BETTER
    path = scoring.compare(table.with_columns(pl.col("origin").min()))
    assert path.select("rmse_skill", "p_value", "verdict").row(0) == (50, None, scoring.ONE_ORIGIN)


def test_the_published_figures_are_the_papers(shared):
    for paper in ("jinan", "weifang"):
        text = (shared / "papers" / f"{paper}.txt").read_text(encoding="utf-8")
        table = scoring.published(paper)
        assert not table.select("variable", "model", "period").is_duplicated().any()
        numbers = table.select(pl.col(pl.Float64)).unpivot().drop_nulls()["value"]
        assert all(f"{number:.4f}" in text for number in numbers)
    best = scoring.published("weifang").filter(variable="tmean", model="CNN-LSTM-GRU", period="test")
    assert best.select("paper_r", "paper_rmse", "paper_mae").row(0) == (0.9879, 1.5347, 1.1830)
