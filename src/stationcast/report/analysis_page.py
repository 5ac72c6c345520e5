"""The page and the figures of `analyze`."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from stationcast.analysis.tables import BREAK_LEVEL
from stationcast.analysis.wavelet import morlet
from stationcast.core.calendar import PERIOD_NAME
from stationcast.core.panel import Panel
from stationcast.report import words
from stationcast.report.charts import analysis as charts
from stationcast.report.pages import Block, Bullets, Cell, Choice, Figure, Folded, Page, Section, Table
from stationcast.report.style import Chart

CAPTIONS = {
    "normals": "Normals: the mean of each calendar month.",
    "anomalies": "Anomalies: departures from the normals.",
    "annual": "Complete years, and their least-squares trend. Its interval allows for autocorrelation.",
    "wavelet": "Morlet wavelet power, and its mean over time. The record's ends weaken the veiled part.",
    "stl": "STL: the series as a trend, a season and a remainder.",
    "autocorrelation": "Correlation with the series' own past.",
    "lag_correlations": "Correlation with the station's variables at earlier times.",
}
"""The charts of one series, by name."""

_CHARTED = 36
_LISTED = 2000


def by_completeness(panel: Panel) -> np.ndarray:
    """The rows, those of the station with the most values first."""
    _, station = np.unique(panel.stations, return_inverse=True)
    counts = np.bincount(station, panel.counts)
    return np.argsort(-counts[station], kind="stable")


def series_name(panel: Panel, row: int) -> str:
    return f"{panel.stations[row]}: {words.name(panel.variables[row])}"


def series_charts(panel: Panel, tables: Mapping[str, pl.DataFrame], row: int) -> dict[str, Chart]:
    """Those of `CAPTIONS` that the record is long enough for."""
    own = {
        name: tables[name].filter(station=panel.stations[row], variable=panel.variables[row])
        for name in (*CAPTIONS, "trends", "breaks")
    }
    step, trend = (next(own[name].iter_rows(named=True), None) for name in ("breaks", "trends"))
    found = {}
    if own["normals"]["normal"].count():
        found["normals"] = charts.normals(own["normals"])
    if own["anomalies"]["anomaly"].count():
        found["anomalies"] = charts.anomalies(own["anomalies"], panel.freq, step)
    if trend and len(own["annual"]):
        found["annual"] = charts.annual(own["annual"], trend)
    if transform := morlet(panel.values[row]):
        found["wavelet"] = charts.wavelet(transform, panel.start, panel.freq)
    if len(own["stl"]):
        found["stl"] = charts.stl(own["stl"], panel.freq)
    if own["autocorrelation"]["values"].count():
        found["autocorrelation"] = charts.autocorrelation(own["autocorrelation"], panel.freq)
    if own["lag_correlations"]["anomalies"].count():
        found["lag_correlations"] = charts.lag_correlations(own["lag_correlations"], panel.freq)
    return found


def figures(panel: Panel, tables: Mapping[str, pl.DataFrame], count: int) -> dict[str, Chart]:
    """The map of gaps, and a figure of each other kind with a panel for each of `count` series."""
    drawn = [
        (series_name(panel, row), series_charts(panel, tables, row)) for row in by_completeness(panel)[:count]
    ]
    panels = {kind: [(name, own[kind]) for name, own in drawn if kind in own] for kind in CAPTIONS}
    return {"missing": charts.missing(tables["missing"])} | {
        kind: charts.abreast(some) for kind, some in panels.items() if some
    }


def page(panel: Panel, tables: Mapping[str, pl.DataFrame], notes: Sequence[str]) -> Page:
    """Its size is bounded: it lists 2,000 series and charts 36, and the CSV files hold the rest."""
    rows = by_completeness(panel)
    charted = {panel.keys[row]: series_name(panel, row) for row in rows[:_CHARTED]}
    options: list[tuple[str, Sequence[Block]]] = [
        (
            series_name(panel, row),
            [Figure(chart, CAPTIONS[kind]) for kind, chart in series_charts(panel, tables, row).items()]
            or ["The record is too short to chart."],
        )
        for row in rows[:_CHARTED]
    ]
    overview = [
        {
            "Station": Cell(one["station"], link=charted.get((one["station"], one["variable"]))),
            "Variable": one["variable"],
            "Years": f"{one['first'].year}–{one['last'].year}",
            "Missing (%)": one["missing_percent"],
            "Trend per decade": one["slope"],
            "Units": words.units(one["variable"]),
            "Trend p": one["p"],
            "Sen's slope": one["sen_slope"],
            "Mann-Kendall p": one["mann_kendall_p"],
            f"Period ({PERIOD_NAME[panel.freq]}s)": one["period"] if one["period_significant"] else None,
            "ADF p": one["adf_p"],
        }
        for one in tables["summary"][rows[:_LISTED]].iter_rows(named=True)
    ]
    formats = dict.fromkeys(("Trend p", "Mann-Kendall p", "ADF p", "p"), ".3f")
    formats |= dict.fromkeys(("Trend per decade", "Sen's slope", "Shift"), "+.3g")
    formats |= dict.fromkeys(("Missing (%)", f"Period ({PERIOD_NAME[panel.freq]}s)"), ".1f")
    steps = tables["breaks"].filter("warning").sort("statistic", descending=True)[:_LISTED]
    steps = steps.select(
        Station="station",
        Variable="variable",
        From=pl.col("time").dt.strftime("%Y-%m"),
        Shift="shift",
        p="p",
        Neighbours="neighbours",
    )
    caption = (
        "Trends need ten complete years. A period is shown where it stands above red noise. A small ADF p "
        "says that the anomalies are stationary."
    )
    breaks = (
        f"Steps with p of {BREAK_LEVEL} or less, which about one sound series in {1 / BREAK_LEVEL:.0f} shows "
        "by chance. A station's move or a new instrument leaves one, and it distorts the trend. Without "
        "neighbours to compare with, a change in the climate can too."
    )
    stations = len(set(panel.stations))
    return Page(
        f"Climate of {panel.stations[0] if stations == 1 else f'{stations} stations'}",
        [
            Section(
                "Summary",
                [
                    *_some(len(overview), len(panel), "summary.csv has"),
                    Table(overview, caption, formats, len(overview) > 15),
                ],
            ),
            Section(
                "Possible breaks",
                [Table(steps, breaks, formats, len(steps) > 15) if len(steps) else "None found."],
            ),
            Section(
                "Each series",
                [*_some(len(options), len(panel), "The CSV files have"), Choice("Series", options)],
            ),
            Section("Missing data", [Figure(charts.missing(tables["missing"]))]),
            *([Folded("What was read", [Bullets(notes)])] if notes else []),
        ],
        f"{len(panel)} {panel.freq} series",
    )


def _some(shown: int, total: int, rest: str) -> list[str]:
    return [f"These are {shown} series of the fullest stations. {rest} all {total}."] * (shown < total)
