"""Observations on a regular calendar, and the cut of them that a model sees."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np
import polars as pl

from stationcast.core import calendar
from stationcast.core.calendar import Freq
from stationcast.core.predictors import Predictors
from stationcast.core.variables import describe

SERIES = ["station", "variable"]


@lru_cache(64)
def _described(variables: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Whether each is a total, and its bounds. A backtest asks at every origin."""
    found = list(map(describe, variables))
    totals = np.array([one.aggregation == "sum" for one in found], dtype=bool)
    totals.flags.writeable = False
    return totals, np.array([one.bounds for one in found], dtype=float)


@dataclass(frozen=True, eq=False)
class _Series:
    stations: tuple[str, ...]
    variables: tuple[str, ...]
    freq: Freq
    start: int
    values: np.ndarray

    def __len__(self) -> int:
        return len(self.stations)

    @property
    def keys(self) -> list[tuple[str, str]]:
        """Station and variable of each row."""
        return list(zip(self.stations, self.variables, strict=True))

    @property
    def end(self) -> int:
        """The last period, whether or not it was observed."""
        return self.start + self.values.shape[1] - 1

    @property
    def periods(self) -> np.ndarray:
        return np.arange(self.start, self.end + 1)

    @property
    def counts(self) -> np.ndarray:
        """How many periods each series has observed."""
        return np.count_nonzero(~np.isnan(self.values), axis=1)

    @property
    def totals(self) -> np.ndarray:
        """Whether each series is a total, such as rain, which grows with the days of its period."""
        return _described(self.variables)[0]

    def extent(self) -> tuple[np.ndarray, np.ndarray]:
        """Each series' first and last observed period. Those of an empty one are the calendar's."""
        gaps = np.isnan(self.values) if self.values.size else np.ones((len(self), 1), bool)
        return self.start + gaps.argmin(axis=1), self.end - gaps[:, ::-1].argmin(axis=1)

    def counts_by_year(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The calendar years, the periods that each has here, and those observed [series, year]."""
        years = calendar.calendar_years(self.periods, self.freq)
        years, starts, lengths = np.unique(years, return_index=True, return_counts=True)
        return years, lengths, np.add.reduceat(~np.isnan(self.values), starts, axis=1, dtype=int)

    def take(self, rows: Sequence[int] | np.ndarray) -> Self:
        """The same calendar with only these rows."""
        return replace(
            self,
            stations=tuple(self.stations[row] for row in rows),
            variables=tuple(self.variables[row] for row in rows),
            values=self.values[np.asarray(rows, dtype=int)],
        )

    def at(self, periods: np.ndarray) -> np.ndarray:
        """Values [series, *periods.shape]; NaN outside the calendar."""
        columns = periods - self.start
        inside = (columns >= 0) & (columns < self.values.shape[1])
        if not inside.any():
            return np.full((len(self), *periods.shape), np.nan)
        found = self.values.take(columns, axis=1, mode="clip")
        if not inside.all():
            np.copyto(found, np.nan, where=~inside)
        return found

    def bounds(self, periods: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The least and the most that is physically possible, each [series, *periods.shape]."""
        days = self.days(periods)
        low, high = _described(self.variables)[1].T.reshape(2, -1, *[1] * periods.ndim)
        return low * days, high * days

    def days(self, periods: np.ndarray) -> np.ndarray:
        """[series, *periods.shape]: each period's days for a total, and 1 for any other variable."""
        return np.where(
            self.totals.reshape(-1, *[1] * periods.ndim), calendar.days_in(periods, self.freq), 1.0
        )


@dataclass(frozen=True, eq=False)
class History(_Series):
    """All that a model sees: read-only `values` [series, time] through one origin, with gaps as NaN.

    The rows are one group of stations; any row may be all gaps. `predictors` [predictor, time] holds in
    column t the newest value that had been published by the end of period t. `guidance`
    [source, series, time, lead] holds outside forecasts for t + lead that had been issued by then.
    """

    predictor_names: tuple[str, ...] = ()
    predictors: np.ndarray | None = None
    guidance: np.ndarray | None = None

    def __post_init__(self) -> None:
        for array in (self.values, self.predictors, self.guidance):
            if array is not None:
                array.flags.writeable = False

    @property
    def origin(self) -> int:
        return self.end

    def targets(self, horizon: int) -> np.ndarray:
        """The periods of leads 1 to `horizon`."""
        return self.origin + np.arange(1, horizon + 1)

    def take(self, rows: Sequence[int] | np.ndarray) -> Self:
        guidance = None if self.guidance is None else self.guidance[:, np.asarray(rows, dtype=int)]
        return replace(super().take(rows), guidance=guidance)

    def cut(self, origin: int) -> Self:
        """What was known at an earlier origin. It is a copy, so nothing later can be reached through it."""
        length = max(origin - self.start + 1, 0)
        return replace(
            self,
            start=min(self.start, origin + 1),
            values=self.values[:, :length].copy(),
            predictors=None if self.predictors is None else self.predictors[:, :length].copy(),
            guidance=None if self.guidance is None else self.guidance[:, :, :length].copy(),
        )


@dataclass(frozen=True, eq=False)
class Panel(_Series):
    """`values` [series, time] from period `start` on, with gaps as NaN. Never filled, never given to a model.

    `stations` and `variables` name each row, and rows are sorted by both.
    """

    @classmethod
    def from_table(cls, table: pl.DataFrame, freq: Freq) -> "Panel":
        """From at least one row of station, variable, time (a date) and value, with no period twice."""
        runs = table.select(pl.struct(SERIES).rle().alias("run")).unnest("run").unnest("value")
        keys = runs.select(SERIES).unique().cast(pl.String).sort(SERIES).with_row_index("row")
        runs = runs.cast(dict.fromkeys(SERIES, pl.String)).join(keys, on=SERIES, maintain_order="left")
        rows = np.repeat(runs["row"].to_numpy(), runs["len"].to_numpy())
        periods = table.select(calendar.period_of(pl.col("time"), freq)).to_series().to_numpy()
        start = int(periods.min())
        values = np.full((len(keys), periods.max() - start + 1), np.nan)
        values[rows, periods - start] = table["value"].to_numpy()
        return cls(tuple(keys["station"]), tuple(keys["variable"]), freq, start, values)

    def to_table(self) -> pl.DataFrame:
        """station, variable, time and value, without the gaps."""
        rows, columns = np.nonzero(~np.isnan(self.values))
        return key_table(self)[rows].with_columns(
            time=calendar.dates(self.periods, self.freq)[columns], value=self.values[rows, columns]
        )

    def history(self, origin: int, predictors: Predictors | None = None, horizon: int = 1) -> History:
        """The cut through `origin`, which may lie past the last period.

        It begins at the first observation, so it does not depend on how far back other groups reach.
        """
        seen = ~np.isnan(self.values).all(axis=0)
        start = min(self.start + int(seen.argmax()), origin + 1)
        periods = np.arange(start, origin + 1)
        past = History(self.stations, self.variables, self.freq, start, self.at(periods))
        if predictors is None:
            return past
        return replace(
            past,
            predictor_names=predictors.names,
            predictors=predictors.published(periods, self.freq),
            guidance=predictors.issued(self.keys, periods, self.freq, horizon),
        )


def key_table(series: _Series) -> pl.DataFrame:
    """Station and variable of each row."""
    return pl.DataFrame([series.stations, series.variables], dict.fromkeys(SERIES, pl.String), orient="col")


def coverage(panel: Panel) -> pl.DataFrame:
    """For each series: its `first` and `last` period, the number `observed`, and those `missing` between."""
    (first, last), counts = panel.extent(), panel.counts
    return key_table(panel).with_columns(
        first=calendar.dates(first, panel.freq),
        last=calendar.dates(last, panel.freq),
        observed=counts,
        missing=last - first + 1 - counts,
    )
