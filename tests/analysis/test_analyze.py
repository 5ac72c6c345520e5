import datetime as dt
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import stationcast
from stationcast.analysis import normals, tables
from stationcast.core.panel import Panel
from stationcast.report import analysis_page, style
from stationcast.report.charts import analysis as analysis_charts
from tests.models.made import red_noise, season

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

NAME = "=</script><b>St. 1/2"


def panel_of(values, variables, stations=None, freq="monthly", start=0):
    return Panel(
        tuple(stations or "a" * len(variables)), tuple(variables), freq, start, np.array(values, float)
    )


@pytest.fixture(scope="module")
def record():
    """1970-2024: rain without the summer of 1980, warming, and a minimum that drops by 2 in April 1999."""
    months = np.arange(660)
    values = season(660) + 0.5 * red_noise(0.2, 3, 660)
    values[0] *= 5
    values[0, 125:128] = np.nan
    values[1] += months / 120 * 0.3
    values[2] -= 5 + 2 * (months >= 351)
    return panel_of(values, ["precip", "tmean", "tmin"], [NAME] * 3).to_table()


@pytest.fixture(scope="module")
def found(record):
    return stationcast.analyze(record)


def test_the_summary_has_what_was_planted(found):
    rain, warming, moved = found.table.iter_rows(named=True)
    assert (rain["values"], rain["missing_percent"]) == (657, pytest.approx(300 / 660))
    assert warming["slope_low"] < 0.3 < warming["slope_high"] and warming["p"] < 1e-6
    assert found.table["period"].to_list() == pytest.approx([12] * 3, abs=0.1)
    assert found.table["break_time"].to_list() == [None, None, dt.date(1999, 4, 1)]
    assert moved["break_shift"] == pytest.approx(-2, abs=0.2)
    assert "tmin: a step of -" in found.notes[-1] and "1999-04" in found.notes[-1]


def test_normals_and_anomalies_are_those_of_the_reference_years(record, found):
    for result, years in (
        (found, (1991, 2020)),
        (stationcast.analyze(record, normals="1971-2000"), (1971, 2000)),
    ):
        expected = (
            record.filter(pl.col("time").dt.year().is_between(*years))
            .group_by("variable", month=pl.col("time").dt.month())
            .agg(normal=pl.mean("value"), sd=pl.std("value"), years=pl.len())
            .sort("variable", "month")
        )
        assert np.allclose(result.tables["normals"].select("normal", "sd", "years"), expected[:, 2:])
        within = result.tables["anomalies"].filter(pl.col("time").dt.year().is_between(*years))
        assert within["anomaly"].sum() == pytest.approx(0, abs=1e-6)


def test_a_reference_outside_the_record_is_refused(record):
    with pytest.raises(stationcast.InputError, match="1970-01 to 2024-12"):
        stationcast.analyze(record, normals="1901-1930")


def test_a_year_is_a_total_a_mean_or_an_extreme_and_needs_every_month():
    values = np.tile(np.arange(1.0, 31), (3, 1))
    values[1, 20] = np.nan
    years, annual = normals.annual(panel_of(values, ["precip", "tmean", "tmin_extreme"], start=-2))
    assert years.tolist() == [1969, 1970, 1971, 1972]
    assert np.array_equal(annual[:, 1:3], [[102, 246], [8.5, np.nan], [3, 15]], equal_nan=True)
    assert np.isnan(annual[:, [0, 3]]).all()


def test_gaps_are_counted_and_never_filled(found):
    gaps = found.tables["missing"].filter(pl.col("missing") > 0)
    assert gaps.select("variable", "year", "missing").rows() == [("precip", 1980, 3)]
    assert len(found.tables["stl"]) == len(found.tables["anomalies"]) == 3 * 660 - 3
    assert 1980 not in found.tables["annual"].filter(variable="precip")["year"]


def test_days_get_smooth_normals_and_the_trends_of_their_months():
    values = [season(4400, "daily") + red_noise(0.7, 4400), np.where(np.arange(4400) % 3, np.nan, 5.0)]
    days = panel_of(values, ["tmean", "wind"], freq="daily").to_table()
    daily, monthly = stationcast.analyze(days, freq="daily"), stationcast.analyze(days)
    assert daily.table["period"][0] == pytest.approx(365, rel=0.02)
    assert daily.tables["trends"][0].equals(monthly.tables["trends"][0])
    normal = daily.tables["anomalies"].filter(variable="tmean")["normal"].to_numpy()
    assert np.abs(normal - season(4400, "daily")).max() < 0.5
    assert "Mean temperature" in daily.html()


@pytest.mark.parametrize("length", [3, 14, 48, 200])
def test_short_constant_and_dry_records_give_blanks_and_no_errors(length):
    values = [np.arange(length) == 0, np.full(length, 7), season(length) + red_noise(0, length)]
    result = stationcast.analyze(panel_of(values, ["precip", "rh", "tmean"]).to_table())
    assert result.table["period"][1] is None and result.table["break_time"].count() == 0
    assert result.table["slope"][1] == (0 if length == 200 else None)
    assert "Relative humidity" in result.html()


def test_plot_gives_valid_charts_and_names_what_is_wrong(found):
    for kind in (*analysis_page.CAPTIONS, "missing"):
        assert found.plot(kind, variable="tmin").to_dict()["config"]["font"] == style.THEME["font"]
    assert "°C per decade" in str(found.plot(variable="tmean").to_dict())
    with pytest.raises(stationcast.InputError, match="wavelet"):
        found.plot("wavelets")
    with pytest.raises(stationcast.InputError, match="No series"):
        found.plot(station="elsewhere")


def test_the_map_of_gaps_stays_small_for_a_large_panel():
    panel = panel_of(np.ones((500, 24)), ["tmean"] * 500, [f"s{n:03}" for n in range(500)])
    panel = replace(panel, values=np.where(np.arange(500)[:, None] < 9, np.nan, panel.values))
    cells = analysis_charts.missing(tables.missing_table(panel))["data"]["values"]
    assert len(cells) <= 2 * 60
    assert {cell["row"] for cell in cells if cell["missing"] != "0"} == {"s000 to s008"}


def test_the_command_writes_tables_figures_and_a_page(cli, record, found, tmp_path):
    record.write_parquet(tmp_path / "in.parquet")
    done = cli("analyze", tmp_path / "in.parquet", "-o", tmp_path / "out", "--figures", 1)
    kinds = (*analysis_page.CAPTIONS, "missing")
    assert {path.name for path in (tmp_path / "out").iterdir()} == {
        "report.html",
        *(f"{name}.csv" for name in found.tables),
        *(f"{kind}.{form}" for kind in kinds for form in ("png", "svg")),
    }
    assert "may have moved" in done.stderr
    trends = pl.read_csv(tmp_path / "out/trends.csv")
    assert trends["slope"].to_list() == pytest.approx(found.table["slope"].to_list())
    assert trends["station"][0] == f"'{NAME}"
    assert "</script><b>" not in (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "Period (months)" in (tmp_path / "out/wavelet.svg").read_text(encoding="utf-8")


def test_bad_input_leaves_no_folder(cli, tmp_path):
    (tmp_path / "in.csv").write_text("nothing,here\n")
    cli("analyze", tmp_path / "in.csv", "-o", tmp_path / "out", status=2)
    assert not (tmp_path / "out").exists()


def test_jinans_move_of_1999_is_found(shared):
    result = stationcast.analyze(shared / "data/panels/china.parquet", variables="tmean")
    jinan = result.tables["breaks"].filter(station="CHM00054823").row(0, named=True)
    assert jinan["warning"] and jinan["time"].year == 1999 and jinan["shift"] < -0.5
