"""What `forecast` and `backtest` give back."""

import datetime as dt
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from stationcast.api.result import TableResult, write_table
from stationcast.core import calendar
from stationcast.core.files import atomic, atomic_folder
from stationcast.core.forecast import OK
from stationcast.run.findings import Findings
from stationcast.run.forecast import STALE_AFTER
from stationcast.verify.scores import ALL

if TYPE_CHECKING:
    from stationcast.report.pages import Page


@dataclass(frozen=True, repr=False, eq=False)
class _Verified(TableResult, ABC):
    findings: Findings

    @property
    def notes(self) -> list[str]:
        """What was read and left out, then one line for each kind of status other than 'ok'."""
        kind = pl.col("status").str.split(":").list.first()
        remarks = (
            self.table.filter(pl.col("status") != OK)
            .group_by("model", kind.alias("kind"), maintain_order=True)
            .agg(
                pl.struct("station", "variable").n_unique().alias("count"),
                pl.col("station", "variable", "status").first(),
            )
        )
        return [
            *self.findings.notes,
            *(
                f"{model}, {station} {variable}{f' and {count - 1} more like it' * (count > 1)}: {status}"
                for model, _, count, station, variable, status in remarks.rows()
            ),
        ]

    @cached_property
    def scores(self) -> pl.DataFrame:
        """Hindcast scores by station, variable, model, lead and season. 'all' stands for them together.

        Those for all stations come first. If a station is itself called 'all', they are under 'all stations'.
        """
        scores = self.findings.outcome.scores
        if scores is None:
            return pl.DataFrame()
        stations = scores.stations["station"].unique()
        if len(stations) < 2:
            return scores.stations
        together = pl.lit("all stations" if ALL in stations else ALL)
        return pl.concat([scores.pooled().with_columns(station=together), scores.stations])

    @property
    def details(self) -> pl.DataFrame:
        """What the models report of their last fit, such as ARIMA's orders and residual tests."""
        return self.findings.outcome.details

    @abstractmethod
    def page(self) -> "Page":
        """The report, as sections of text, tables and charts."""

    def html(self) -> str:
        """The report's text."""
        return self.page().html()

    def report(self, path: str | Path) -> None:
        """Write the report: one HTML file that works offline."""
        page = self.html()
        with atomic(path) as scratch:
            scratch.write_text(page, encoding="utf-8")


class Outlook(_Verified):
    """One row for each station, variable and lead, with the skill shown there in past-only hindcasts."""

    @property
    def notes(self) -> list[str]:
        freq = self.findings.freq
        origin = calendar.period(self.table["origin"][0], freq)
        old = calendar.period(dt.date.today(), freq) - origin > STALE_AFTER[freq]
        ended = f"The input ends in {calendar.label(origin, freq)}, so this outlook is not for the present."
        return super().notes + [ended] * old

    def plot(self, station: str | None = None, variable: str | None = None) -> Any:
        """The fan chart over recent history and the normal, as an Altair chart."""
        from stationcast.report.charts import outlook

        return outlook.fans(self.findings, station, variable)

    def page(self) -> "Page":
        from stationcast.report import outlook_page

        return outlook_page.page(self.findings)


class Backtest(_Verified):
    """Hindcasts with their observations, and the scores of every model on the same cases."""

    @cached_property
    def comparisons(self) -> pl.DataFrame:
        """Paired tests between the models, by variable and lead."""
        scores = self.findings.outcome.scores
        return pl.DataFrame() if scores is None else scores.comparisons()

    def plot(self) -> Any:
        """Skill by lead with its intervals, as an Altair chart."""
        from stationcast.report.charts import scores

        return scores.skill(self.findings)

    def page(self) -> "Page":
        from stationcast.report import backtest_page

        return backtest_page.page(self.findings)

    def save(self, folder: str | Path) -> None:
        """Write hindcasts.parquet, scores.csv and report.html, and comparisons.csv and details.csv if any."""
        tables = {"scores.csv": self.scores, "comparisons.csv": self.comparisons, "details.csv": self.details}
        with atomic_folder(folder, tables, self.findings.inputs()) as scratch:
            self.write(scratch / "hindcasts.parquet")
            for name, table in tables.items():
                if table.width:
                    write_table(table, scratch / name)
            self.report(scratch / "report.html")
