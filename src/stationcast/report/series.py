"""Each series of an outlook with the recent past that is drawn behind it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter

import numpy as np
import polars as pl

from stationcast.core import calendar
from stationcast.core.calendar import Freq
from stationcast.core.panel import SERIES, Panel
from stationcast.report import style, words
from stationcast.report.words import Record
from stationcast.run import products
from stationcast.run.findings import Findings
from stationcast.run.normals import normals
from stationcast.run.task import Task

_RECENT: dict[Freq, int] = {"monthly": 18, "daily": 30}
_RECENT_YEARS = 25
_AT_ONCE = 256  # series; bounds the memory of their normals
_DRAWN = ["time", "mean", "q05", "q20", "q80", "q95", "normal"]


@dataclass(frozen=True)
class Series:
    """`rows` are the forecast's, by lead. `points` are a chart's: the recent past, then the forecast."""

    station: str
    variable: str
    freq: Freq
    product: products.Product
    rows: Sequence[Record]
    points: Sequence[Record]

    @property
    def issued(self) -> list[Record]:
        """The rows that have a forecast."""
        return [row for row in self.rows if row["mean"] is not None]

    def when(self, row: Record) -> str:
        return words.period(row["time"], self.freq, self.product)


def each(findings: Findings, table: pl.DataFrame) -> Iterator[Series]:
    """The series of `table`, which is all or part of the outlook's."""
    key, product = itemgetter(*SERIES), findings.task.product
    recent = _recent(findings, table.select(SERIES).unique(maintain_order=True).rows())
    ahead = zip(table.iter_rows(named=True), style.data(table.select(_DRAWN))["values"], strict=True)
    for ((station, variable), group), past in zip(
        groupby(ahead, lambda pair: key(pair[0])), recent, strict=True
    ):
        rows, points = zip(*group, strict=True)
        yield Series(station, variable, findings.freq, product, rows, [*past, *points])


def station_labels(findings: Findings) -> dict[str, str]:
    """Each station as a page names it: 'Jinan (CHM00054823)' where the input gave a name as well."""
    labels = {station: station for station in findings.outcome.table["station"].unique().sort()}
    if findings.positions is not None:
        for station, name in findings.positions.select("station", "name").rows():
            if name and name != station and station in labels:
                labels[station] = f"{name} ({station})"
    return labels


def _recent(findings: Findings, keys: list[tuple[str, str]]) -> Iterator[list[Record]]:
    panel, task = findings.panel, findings.task
    if panel is None:
        yield from ([] for _ in keys)
        return
    row_of = {key: row for row, key in enumerate(panel.keys)}
    rows = [row_of[station, "precip" if task.product.is_spi else variable] for station, variable in keys]
    for first in range(0, len(rows), _AT_ONCE):
        some = panel.take(rows[first : first + _AT_ONCE])
        points = style.data(_observed_and_normal(some, task))["values"]
        length = len(points) // len(some)
        yield from (points[start : start + length] for start in range(0, len(points), length))


def _observed_and_normal(panel: Panel, task: Task) -> pl.DataFrame:
    """The product's own last values, series after series, with the normals that the forecast uses."""
    product = task.product
    ends = panel.end - np.arange(max(_RECENT[panel.freq], task.horizon))[::-1]
    if product.name == "years":
        ends = (panel.end + 1) // 12 * 12 - 1 - 12 * np.arange(_RECENT_YEARS)[::-1]
    ends = ends[ends >= min(panel.start, ends[-1])]
    record = product.observed(panel)
    usual = normals(record, np.array([panel.end]), ends[None], task.normals, product.is_spi)
    observed, normal = record.at(ends), usual.levels[:, 0, :, 0]
    if product.is_spi:
        observed, normal = products.spi(observed[..., None], usual.gamma[:, 0]), np.zeros_like(normal)
    times = np.tile(calendar.dates(product.stamps(ends), panel.freq), len(panel))
    return pl.DataFrame({"time": times, "observed": observed.ravel(), "normal": normal.ravel()})
