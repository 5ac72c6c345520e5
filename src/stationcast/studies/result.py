"""What a study gives back, and the folder that it is written to."""

import json
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

import polars as pl

from stationcast.api.result import TableResult, write_tables
from stationcast.core.errors import InputError
from stationcast.core.files import atomic_folder
from stationcast.report import style
from stationcast.report.pages import Page
from stationcast.report.style import Chart
from stationcast.studies import page

VERSION = 1
_MANIFEST, _REPORT = "study.json", "report.html"


@dataclass(frozen=True, repr=False, eq=False)
class Study(TableResult):
    """`table` holds the main scores. `tables` and `figures` hold everything, by the names of their files.

    `facts` say what was run: the paper, the options, each model's settings and the inputs' digests.
    """

    tables: dict[str, pl.DataFrame]
    figures: dict[str, Chart]
    notes: list[str]
    facts: dict[str, Any]
    page: Page

    def headlines(self) -> Iterator[tuple[str, pl.DataFrame]]:
        """The test period's scores, under a heading for each variable and task."""
        return page.headlines(self.table)

    def _tables_html(self) -> str:
        shown = ["model", "r", "rmse", "mae", "paper_rmse", "rmse_skill", "verdict"]
        with pl.Config(tbl_rows=-1, tbl_hide_dataframe_shape=True):
            return "".join(
                f"<h4>{escape(heading)}</h4>{rows.select(shown)._repr_html_()}"
                for heading, rows in self.headlines()
            )

    def plot(self, name: str = "rmse") -> Any:
        """One of `figures`, as an Altair chart."""
        if name not in self.figures:
            raise InputError(f"There is no figure {name!r}. Choose from: {', '.join(self.figures)}.")
        return style.altair(self.figures[name])

    def html(self) -> str:
        """The report's text: one page that works offline."""
        return self.page.html()

    def save(self, folder: str | Path, drawn: Path | None = None) -> None:
        """Write the tables as CSV, the figures as PNG and SVG, report.html and study.json.

        The files of an earlier study in the folder are removed, so that none is taken for this one's.
        `drawn` is a folder that already has some of the figures.
        """
        folder = Path(folder)
        drawings = [f"{name}.{form}" for name in self.figures for form in ("png", "svg")]
        names = [*(f"{name}.csv" for name in self.tables), *drawings, _REPORT]
        with atomic_folder(folder, _earlier(folder), self.facts["inputs"]) as scratch:
            ready = {Path(shutil.copy(path, scratch)).stem for path in (drawn.iterdir() if drawn else ())}
            style.save_all(
                {name: chart for name, chart in self.figures.items() if name not in ready}, scratch
            )
            write_tables(self.tables, scratch)
            (scratch / _REPORT).write_text(self.html(), encoding="utf-8")
            manifest = {"version": VERSION, **self.facts, "files": names}
            (scratch / _MANIFEST).write_text(json.dumps(manifest, indent=1, default=repr), encoding="utf-8")


def _earlier(folder: Path) -> list[str]:
    """The files in the folder that its manifest lists."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        listed = json.loads((folder / _MANIFEST).read_bytes())["files"]
        return [path.name for path in folder.iterdir() if path.name in listed]
    return []
