import hashlib
import subprocess
import sys
from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest
from scipy.stats import mannwhitneyu

import stationcast
from stationcast.report import outlook_page, series, style, words
from stationcast.report.charts import maps, scores
from stationcast.run.products import PRODUCTS
from tests.web.helpers import ODD_NAMES, drawn, record, watched_page

ROW = {
    "variable": "tmean",
    "time": date(2027, 3, 1),
    "mean": 9,
    "q10": 7.04,
    "q90": 11,
    "dry": False,
    "verdict": "modest",
}


@pytest.fixture(scope="module")
def outlook():
    return stationcast.forecast(record(), thresholds={"tmean": 5})


def chances(*shares):
    return dict(zip(["p_below", "p_normal", "p_above"], shares, strict=True))


@pytest.mark.parametrize(
    ("changes", "sentence"),
    [
        (
            chances(0.12, 0.3, 0.58),
            "March 2027 is likely to be warmer than normal (58%); the method has modest skill here.",
        ),
        (chances(0.44, 0.3, 0.26), "leans colder than normal (44%)"),
        (chances(0, 1, 0), "near normal (>99%)"),
        (chances(0.35, 0.3, 0.35), "no clear lean either way: expect 7.0 to 11.0 °C"),
        (chances(0.1, 0.3, 0.6) | {"verdict": "none"}, "no better a guide than climatology"),
        (chances(0, 0.9, 0.1) | {"dry": True}, "too dry for terciles"),
        (chances(None, None, None), "has no normal"),
        (
            {"mean": None, "status": "stale: the record ends in 1999-01"},
            "No outlook (stale: the record ends in 1999-01).",
        ),
    ],
)
def test_the_answer_says_no_more_than_the_numbers(changes, sentence):
    assert sentence in words.answer([ROW | changes], "monthly", PRODUCTS["periods"])


def test_a_report_goes_from_the_answer_to_the_hashes(tmp_path):
    record().write_csv(tmp_path / "a.csv")
    text = stationcast.forecast(tmp_path / "a.csv").page().fragment()
    digest = hashlib.sha256((tmp_path / "a.csv").read_bytes()).hexdigest()
    parts = [
        "normals 1991-2020",
        "January 2021 is likely to be warmer",
        "too dry for terciles",
        "How far to trust it",
    ]
    parts += ["Skill by lead", "by season", "Reliability", "ROC", "PIT", "The data", digest]
    places = [text.index(part) for part in parts]
    assert places == sorted(places)


@pytest.mark.parametrize(
    ("product", "words_in_it"),
    [
        ("seasons", "January to March 2021"),
        ("years", "2021 "),
        ("spi3", "SPI-3 under -1 for the 3 months to January 2021"),
    ],
)
def test_each_product_is_named_and_unverified_is_said(product, words_in_it):
    result = stationcast.forecast(record(), product=product, verify=False)
    text = result.page().fragment()
    assert words_in_it in text
    assert "has not been verified" in text
    assert "Reliability" not in text


def test_the_past_in_the_fan_is_the_record_with_the_forecasts_normals(outlook):
    one = next(series.each(outlook.findings, outlook.table.filter(variable="tmean")))
    points = {point["time"][:7]: point for point in one.points}
    past = record().filter(variable="tmean")
    assert points["2020-12"]["observed"] == past["value"][-1]
    januaries = past.filter(pl.col("time").dt.month() == 1, pl.col("time").dt.year() > 1990)["value"]
    assert (
        points["2020-01"]["normal"]
        == points["2021-01"]["normal"]
        == pytest.approx(januaries.mean(), abs=1e-4)
    )


def test_the_notebook_view_has_the_notes_as_text():
    view = stationcast.forecast(record(["<b>x</b>"]), verify=False)._repr_html_()
    assert "this outlook is not for the present" in view
    assert "&lt;b&gt;x" in view and "<b>" not in view


def test_a_run_without_a_panel_still_has_a_report(outlook):
    assert (
        "likely to be warmer"
        in outlook_page.page(replace(outlook.findings, panel=None, positions=None)).html()
    )


def test_the_roc_area_is_the_mann_whitney_statistic():
    rng = np.random.default_rng(0)
    tenth = rng.integers(10, size=500)
    came = rng.random(500) < tenth / 10
    alarms, hits = scores.roc_curve(pl.DataFrame({"bin": tenth, "n": 1, "hits": came.astype(int)}))
    expected = mannwhitneyu(tenth[came], tenth[~came]).statistic / came.sum() / (~came).sum()
    assert np.trapezoid(hits, alarms) == pytest.approx(expected)


def test_a_backtest_ranks_models_with_significance():
    result = stationcast.backtest(record().filter(variable="tmean"), models="trend,persistence", horizon=2)
    text = result.page().fragment()
    assert "persistence has the smallest error 1 month ahead" in text
    assert "behind (p = 0.0" in text
    assert result.plot().to_dict()["title"] == "Mean temperature"


def test_plots_are_valid_altair_charts_and_can_be_saved(outlook, tmp_path):
    assert len(outlook.plot().to_dict()["vconcat"]) == 2
    assert len(stationcast.read(record()).plot().to_dict()["vconcat"]) == 2
    style.save(outlook.plot(variable="tmean"), tmp_path / "fan")
    assert "Alpha: Mean temperature" in (tmp_path / "fan.svg").read_text(encoding="utf-8")
    assert (tmp_path / "fan.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(stationcast.InputError, match="The outlook has Alpha"):
        outlook.plot("Beta")


@pytest.mark.parametrize(
    ("lon", "land"), [(0.0, True), (8.0, True), (3.0, False), (-5.3, False), (-12.0, False)]
)
def test_the_map_has_britain_the_continent_and_the_sea(lon, land):
    dots = pl.DataFrame({"lat": [50.2, 56.5, 52.5], "lon": [-6.88, -0.62, lon], "kind": "a", "choose": "b"})
    _, shape, points = maps.stations(dots, {"a": "red"})["layer"]
    place, turns = points["data"]["values"][2], 0
    for ring in shape["data"]["values"][0]["geometry"]["coordinates"]:
        angles = np.unwrap(np.angle((np.array(ring) - [place["x"], place["y"]]) @ [1, 1j]))
        turns += (angles[-1] - angles[0]) / (2 * np.pi)
    assert bool(round(turns)) == land
    assert max(map(len, shape["data"]["values"][0]["geometry"]["coordinates"])) > 1000  # the continent


def test_a_report_loads_no_chart_library():
    code = "import sys, stationcast.report.outlook_page\n"
    code += "sys.exit(bool({'altair', 'vl_convert'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.browser
def test_many_stations_sort_map_print_and_keep_odd_names_as_text(tmp_path):
    closed = record(["Closed"]).filter(pl.col("time").dt.year() < 2010)
    table = pl.concat([record(ODD_NAMES), closed, record(["New"], years=1)]).filter(variable="tmean")
    place = pl.col("station").rank("dense")
    result = stationcast.forecast(table.with_columns(lat=50.5 + place, lon=place / 2 - 3.1))
    result.report(tmp_path / "report.html")
    with watched_page((tmp_path / "report.html").as_uri(), width=390) as page:
        drawn(page)
        assert "at 3 of 3 stations" in page.inner_text(".answer")
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        page.get_by_role("button", name="Expected").first.click()
        expected = result.table.filter(lead=1).sort("mean", descending=True, nulls_last=True)["station"]
        assert page.locator("[data-choose]").all_text_contents() == expected.to_list()
        page.locator("[data-choose=Closed]").click()
        page.get_by_text("No outlook (stale: the record ends in 2009-12)").wait_for()
        dots = page.locator(".chart").first.locator(".mark-symbol.role-mark path")
        assert dots.count() == 5
        dots.first.dispatch_event("click")
        page.locator(".chosen svg").get_by_text("Jan 2021").first.wait_for()
        assert page.input_value(".choice select") in ODD_NAMES
        assert page.locator("img").count() == 0
        assert page.pdf().startswith(b"%PDF")
