import datetime as dt
import json
from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from stationcast import Forecast, InputError, study
from stationcast.run.catalogue import model
from stationcast.studies import jinan
from stationcast.studies.running import PAPERS
from tests.studies.made import QUICK, record, shifted

BASELINES = ["climatology", "persistence", "auto"]
ANN = {"models": "ann", "settings": QUICK}


class Stop(Exception):
    pass


@dataclass(frozen=True)
class LastValue:
    over_gaps: bool = True

    def fit(self, past):
        return {}

    def forecast(self, params, past, horizon):
        (values,) = past.values
        return Forecast(
            np.full((1, horizon, 1), (values[~np.isnan(values)] if self.over_gaps else values)[-1])
        )


@pytest.fixture(scope="module")
def station():
    """Temperature with gaps, and rain that starts later and is often zero."""
    rain = record(200, start="1993-05", seed=1, variable="precip").with_columns((pl.col("value") - 9).clip(0))
    return pl.concat([record(memory=0.5).filter(pl.int_range(240) % 23 != 7), rain])


@pytest.fixture(scope="module")
def weifang(station):
    return study("weifang", station, **ANN, add=LastValue(), seeds=2, repeats=3, folds=2, grid=True)


@pytest.fixture(scope="module")
def days():
    table = record(2000, "daily", "2002-03-10", memory=0.7)
    return table.filter(
        pl.int_range(2000) % 41 != 0, ~pl.col("time").is_between(dt.date(2005, 6, 1), dt.date(2005, 7, 9))
    )


def test_every_model_of_every_paper_exists():
    counts = {
        name: len([model(which) for which in paper.models().values()]) for name, paper in PAPERS.items()
    }
    assert counts == {"jinan": 5, "weifang": 8, "delhi": 4}


def test_each_variable_is_split_80_10_10_on_its_own_months(weifang, station):
    for variable, tenth in (("tmean", 23), ("precip", 20)):
        times = station.filter(variable=variable)["time"]
        rows = weifang.table.filter(variable=variable, model="ANN")
        assert rows.select("period", "n", "first", "last").rows()[1:] == [
            ("validation", tenth, times[-2 * tenth], times[-tenth - 1]),
            ("test", tenth, times[-tenth], times[-1]),
        ]
    assert [note.split()[0] for note in weifang.notes if "is skipped" in note] == ["tmin", "tmax"]


def test_every_score_table_has_baselines_and_tests(weifang):
    for name in ("scores", "grid_scores", "cross_validation"):
        for rows in weifang.tables[name].partition_by("task", "variable", "period"):
            assert rows["model"].to_list()[-3:] == BASELINES
            assert rows["n"].n_unique() == 1
            assert rows["verdict"].null_count() == 1
    ann = weifang.table.filter(variable="tmean", model="ANN", period="test").row(0, named=True)
    assert (ann["paper_rmse"], ann["seeds"]) == (2.1184, 2)
    assert ann["rmse_min"] < ann["rmse"] < ann["rmse_max"]
    assert weifang.tables["run_times"]["runs"].to_list() == [3]
    assert weifang.tables["periods"]["period"].to_list() == pytest.approx([12, 12], abs=0.4)


def test_scores_can_be_recomputed_from_the_predictions(weifang, station):
    rows = weifang.tables["predictions"].filter(experiment="scores", period="test", variable="precip")
    assert rows["predicted"].min() >= 0
    assert (
        rows.join(station, on=["variable", "time"])
        .select(pl.col("observed") - pl.col("value"))
        .to_series()
        .abs()
        < 1e-6
    ).all()
    for (name,), own in rows.group_by("model"):
        rmse = [
            np.sqrt(((one["predicted"] - one["observed"]) ** 2).mean()) for one in own.partition_by("seed")
        ]
        reported = weifang.table.filter(period="test", variable="precip", model=name)
        assert reported["rmse"].item() == pytest.approx(np.mean(rmse))
    last = rows.filter(model="LastValue")
    assert last["predicted"][1:].to_list() == pytest.approx(last["observed"][:-1].to_list())


def test_the_grid_keeps_the_best_of_the_validation_period(weifang):
    grid = weifang.tables["grid"]
    assert len(grid) == 9
    assert grid.filter("chosen")["validation_rmse"].item() == grid["validation_rmse"].min()
    kept = weifang.tables["grid_scores"].filter(model="ANN", period="validation")
    assert kept["rmse_min"].item() <= grid["validation_rmse"].min() <= kept["rmse_max"].item()


def test_folds_that_see_the_future_are_labelled(weifang):
    pooled = weifang.tables["cross_validation"].filter(period="all folds")
    tasks = ["random (optimistic)", "blocked (optimistic)", "forward"]
    assert pooled.filter(model="ANN")["task"].to_list() == tasks
    assert pooled.filter(model="LastValue")["task"].to_list() == ["forward"]


def test_no_monthly_forecast_depends_on_a_later_value(weifang, station):
    since = dt.date(2008, 9, 1)
    moved = study("weifang", shifted(station, since), **ANN, seeds=2, folds=2, scheme="forward", grid=True)
    before = weifang.tables["predictions"].filter(
        ~pl.col("task").str.contains("optimistic"), pl.col("model") != "LastValue"
    )
    early = pl.col("time") <= since
    assert_frame_equal(
        moved.tables["predictions"].filter(early).drop("observed"), before.filter(early).drop("observed")
    )
    assert (
        moved.tables["predictions"].filter(~early)["predicted"] != before.filter(~early)["predicted"]
    ).any()


def test_jinan_derives_the_extremes_and_compares_the_ann_s_forms(monkeypatch):
    monkeypatch.setattr(jinan, "TRAINERS", ("trainbr", "trainlm"))
    monkeypatch.setattr(jinan, "TRANSFER_FUNCTIONS", ("logsig",))
    lows = record(3653, "daily", variable="tmin")
    highs = lows.with_columns(variable=pl.lit("tmax"), value=pl.col("value") + 8)
    found = study("jinan", pl.concat([lows, highs]), **ANN)
    assert found.table["variable"].unique(maintain_order=True).to_list() == [
        "tmean",
        "tmin_extreme",
        "tmax_extreme",
    ]
    last = found.tables["predictions"].filter(variable="tmin_extreme", model="ANN")[-1]
    assert last["observed"].item() == pytest.approx(
        lows.filter(pl.col("time") >= last["time"].item())[:31]["value"].min()
    )
    trainers = found.tables["training_algorithms"].filter(period="test")
    assert trainers["model"].to_list() == ["trainbr", "trainlm", *BASELINES]
    assert trainers["rmse"][0] == found.table.filter(period="test")["rmse"][0] != trainers["rmse"][1]
    assert found.tables["transfer_functions"]["model"][0] == "logsig-logsig"
    assert found.tables["cross_validation"]["period"].n_unique() == 5 + 1
    assert found.plot("scatter_tmean").to_dict()["facet"]["field"] == "panel"


def test_delhi_runs_on_other_years_with_gaps_and_sees_no_future(days):
    since = dt.date(2006, 4, 16)
    options = {"models": "sarima,cnn-lstm", "settings": QUICK, "jobs": 1}
    found, moved = (study("delhi", one, **options) for one in (days, shifted(days, since)))
    assert found.table["first"].min() == dt.date(2006, 1, 3)  # 2007 is incomplete, and 2 January is a gap
    assert found.table["status"].unique().to_list() == ["ok"]
    assert found.table.filter(model="SARIMA")["rmse"].max() < 1.5
    assert found.tables["as_described"].filter(model="SARIMA")["n"].item() == 12
    assert found.tables["losses"]["epoch"].max() == 2
    # A monthly origin stands for the month's end.
    unaffected = pl.col("origin") < pl.when(pl.col("task").str.contains("months")).then(
        since.replace(day=1)
    ).otherwise(since)
    assert_frame_equal(
        *(one.tables["predictions"].filter(unaffected).drop("observed") for one in (found, moved))
    )
    assert_frame_equal(found.tables["stl"], moved.tables["stl"])


def test_delhi_s_arima_has_the_paper_s_aic(cli, shared, tmp_path):
    files = sorted((shared / "data/papers").glob("DailyDelhi*.csv"))
    cli("study", "delhi", *files, "--duplicates", "last", "--models", "ARIMA", "--jobs", 1, "-o", tmp_path)
    assert round(pl.read_csv(tmp_path / "arima.csv")["aic"].item(), 2) == 4161.59
    assert pl.read_csv(tmp_path / "scores.csv").select("first", "last", "n").row(0) == (
        "2016-01-02",
        "2017-01-01",
        366,
    )


def test_an_interrupted_study_resumes_but_not_from_other_data_or_settings(station, tmp_path):
    def run(table=station, stop_after=3, **changes):
        def progress(done, total):
            if done == stop_after:
                raise Stop

        options = ANN | {"seeds": 2, "jobs": 1, "progress": progress}
        return study("weifang", table, tmp_path, **options | changes)

    def kept():
        return len(list(tmp_path.glob(".fits/*")))

    others = [{}, {"table": shifted(station, "1995-01-01", 1e-3)}, {"settings": {"epochs": 3}}, {"seed": 7}]
    for count, changes in enumerate(others, 1):
        with pytest.raises(Stop):
            run(**changes)
        assert kept() == 2 * count
    assert [path.name for path in tmp_path.iterdir()] == [".fits"]

    resumed = run(stop_after=None)
    assert "Resumed: 2 of 4 fits" in resumed.notes[-1]
    assert_frame_equal(resumed.table, study("weifang", station, **ANN, seeds=2).table)

    for path in tmp_path.glob(".fits/*"):
        path.write_bytes(path.read_bytes()[:100])
    (tmp_path / "mine.csv").write_text("kept")
    again = run(stop_after=None, variables="precip")
    assert not any("Resumed" in note for note in again.notes)
    written = {path.name for path in tmp_path.iterdir()} - {".fits", "study.json", "mine.csv"}
    assert written == set(json.loads((tmp_path / "study.json").read_text())["files"])
    assert {"scores.csv", "report.html", "panels_precip.png", "wavelet.svg"} <= written
    assert "panels_tmean.png" not in written
    assert (tmp_path / "mine.csv").exists()


def test_a_network_that_fails_keeps_its_row_and_the_page_escapes_names():
    table = record(station="<script>x</script>")
    found = study(
        "jinan", table, models="cnn", add="weifang-ann", folds=0, settings={"cnn.window": 200, **QUICK}
    )
    rows = found.table.filter(period="test")
    assert rows["rmse"].is_null().to_list() == [True, False, False, False, False]
    assert "too short" in rows["status"][0]
    assert "too short" in found.notes[-1]
    assert "<script>x" not in found.html()


def test_no_fallback_is_scored_under_a_model_s_name(station):
    found = study("weifang", station, **ANN, add=LastValue(over_gaps=False), variables="tmean")
    after_gap = found.tables["predictions"].filter(period="test", time=dt.date(2009, 11, 1))
    assert len(station.filter(variable="tmean", time=dt.date(2009, 10, 1))) == 0
    assert after_gap.is_empty()
    assert found.table.filter(model="LastValue")["n"].item() == 22
    assert "no finite forecast, so 1 of the cases are left out" in found.notes[-1]


def test_a_constant_series_is_studied():
    found = study("weifang", record(96).with_columns(value=7.0), **ANN)
    assert found.table.filter(model="climatology")["rmse"].to_list() == [0, 0, 0]
    assert "constant series" in found.html()


@pytest.mark.parametrize(
    ("paper", "table", "arguments", "message"),
    [
        ("beijing", record(), {}, "no study 'beijing'"),
        ("jinan", record(40), {}, "40 complete months"),
        ("jinan", record(variable="wind"), {}, "Here has wind; --variables"),
        ("jinan", pl.concat([record(), record(station="There")]), {}, "--station with one of Here, There"),
        ("jinan", record(), {"models": "gru"}, "no model GRU"),
        ("jinan", record(), {"add": "auto"}, "already"),
        ("jinan", record(), {"settings": {"epoch": 1}}, "no setting 'epoch'"),
        ("jinan", record(), {"seeds": 0}, "Give 1 to 100"),
        ("jinan", record(), {"folds": 1}, "Give 2 to 50"),
        ("jinan", record(), {"freq": "daily"}, "is monthly"),
        ("weifang", record(), {"scheme": "forward"}, "Add --folds"),
        ("delhi", record(), {}, "needs daily values"),
        ("delhi", record(600, "daily"), {}, "no calendar year"),
        ("delhi", record(600, "daily"), {"grid": True}, "no grid search"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(paper, table, arguments, message, tmp_path):
    with pytest.raises(InputError, match=message):
        study(paper, table, tmp_path / "out", **arguments)
    assert not (tmp_path / "out").exists()


def test_one_of_several_stations_is_chosen(station):
    both = pl.concat([record(seed=5, station="Another"), station])
    options = {"variables": "tmean", **ANN}
    assert_frame_equal(
        study("weifang", both, station="Here", **options).table, study("weifang", station, **options).table
    )
