"""`analyze`: what a record says of a station's climate."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from stationcast.analysis import tables as analysis
from stationcast.api.reading import Observations, read
from stationcast.api.result import TableResult, write_tables
from stationcast.api.tasks import normals_years
from stationcast.core import calendar
from stationcast.core.calendar import Freq
from stationcast.core.errors import InputError, require
from stationcast.core.files import atomic_folder
from stationcast.core.panel import Panel
from stationcast.core.parallel import limit_jobs
from stationcast.core.variables import describe
from stationcast.report import analysis_page, style
from stationcast.report.charts import analysis as analysis_charts
from stationcast.run.normals import reference_years

_MOST_FIGURES = 24
_BREAKS_TOLD = 5


@dataclass(frozen=True, repr=False, eq=False)
class Analysis(TableResult):
    """`table` has one row for each series. `tables` holds it, as 'summary', with all the others by name."""

    tables: dict[str, pl.DataFrame]
    panel: Panel
    notes: list[str]
    inputs: list[Path]

    def plot(self, kind: str = "annual", station: str | None = None, variable: str | None = None) -> Any:
        """An Altair chart of the first series that matches.

        `kind` is normals, anomalies, annual, wavelet, stl, autocorrelation, lag_correlations or missing.
        """
        if kind == "missing":
            return style.altair(analysis_charts.missing(self.tables[kind]))
        if kind not in analysis_page.CAPTIONS:
            raise InputError(
                f"There is no chart {kind!r}. Choose {', '.join(analysis_page.CAPTIONS)} or missing."
            )
        for row, key in enumerate(self.panel.keys):
            if station in (None, key[0]) and variable in (None, key[1]):
                name = analysis_page.series_name(self.panel, row)
                charts = analysis_page.series_charts(self.panel, self.tables, row)
                if kind not in charts:
                    raise InputError(f"{name} is too short or too even for the {kind} chart.")
                return style.altair(charts[kind] | {"title": name})
        raise InputError(f"No series has station={station!r} and variable={variable!r}. `.table` lists them.")

    def html(self) -> str:
        """The report's text: one page that works offline."""
        return analysis_page.page(self.panel, self.tables, self.notes).html()

    def save(self, folder: str | Path, figures: int = 6) -> None:
        """Write every table as CSV, report.html, and figures of that many series as PNG and SVG."""
        if not 0 <= figures <= _MOST_FIGURES:
            raise InputError(f"figures is {figures}. Give 0 to {_MOST_FIGURES} series.")
        drawings = [
            f"{kind}.{form}" for kind in (*analysis_page.CAPTIONS, "missing") for form in ("png", "svg")
        ]
        with atomic_folder(folder, drawings, self.inputs) as scratch:
            write_tables(self.tables, scratch)
            (scratch / "report.html").write_text(self.html(), encoding="utf-8")
            if figures:
                style.save_all(analysis_page.figures(self.panel, self.tables, figures), scratch)


def analyze(
    source: Any,
    *,
    normals: str | tuple[int, int] | None = None,
    freq: Freq = "monthly",
    jobs: int | None = None,
    **reading: Any,
) -> Analysis:
    """Normals, anomalies, trends, breaks, wavelets, STL, ADF, correlations and gaps of every series.

    normals: the reference years, such as '1991-2020'. By default they are those that forecasts use.
    freq: the step of the anomalies, wavelets, STL, ADF and correlations. The rest always come from months.
    Other keywords are those of `read`.
    """
    require("stats", "analyze")
    chosen = normals_years(normals) if normals else None
    observations = read(source, freq=freq, **reading)
    panel = observations.panel
    monthly = panel if freq == "monthly" else _months_of(observations)
    december = np.array([monthly.end // 12 * 12 + 11])
    reference = reference_years(monthly, december, chosen)[:, 0]
    if chosen and not reference.any():
        span = " to ".join(calendar.label(period, freq) for period in (panel.start, panel.end))
        raise InputError(f"The normals period is {chosen[0]}-{chosen[1]}, but the record runs from {span}.")

    with limit_jobs(jobs):
        tables = analysis.all_tables(panel, monthly, reference)
    summary = analysis.summary_table(panel, tables)
    notes = [*observations.notes, *_warnings(tables["breaks"])]
    inputs = [file for file in observations.files if isinstance(file, Path)]
    return Analysis(summary, {"summary": summary, **tables}, panel, notes, inputs)


def _months_of(days: Observations) -> Panel:
    """The complete months, in the same rows as the days, even for a series that has none."""
    months = read(days, freq="monthly").panel
    rows = {key: row for row, key in enumerate(days.panel.keys)}
    values = np.full((len(rows), months.values.shape[1]), np.nan)
    values[[rows[key] for key in months.keys]] = months.values
    return Panel(days.panel.stations, days.panel.variables, "monthly", months.start, values)


def _warnings(breaks: pl.DataFrame) -> list[str]:
    steps = breaks.filter("warning").sort("statistic", descending=True)
    told = []
    for station, variable, time, shift in steps.select("station", "variable", "time", "shift")[
        :_BREAKS_TOLD
    ].rows():
        size = f"{shift:+.3g} {describe(variable).units}".strip()
        told.append(f"{station} {variable}: a step of {size} near {time:%Y-%m}. The station may have moved.")
    return told + [f"{len(steps) - len(told)} more series have such a step; see breaks.csv."] * (
        len(steps) > len(told)
    )
