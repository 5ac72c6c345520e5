"""Outside series and outside forecasts, aligned by the day on which each became known."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from stationcast.core import calendar
from stationcast.core.calendar import Freq

# An index that has stopped is a gap after this many days, not its last value for ever.
_KEPT_DAYS = 100


@dataclass(frozen=True, eq=False)
class Predictors:
    """Two tables, either of which may be absent.

    `series` has name, known and value. `known` is the last day of the value's period plus its
    publication delay. `guidance` has name, station, variable, issued, time and value: a dynamical model's
    forecast for the period `time`. A null station or variable stands for all.
    """

    series: pl.DataFrame | None = None
    guidance: pl.DataFrame | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return () if self.series is None else tuple(self.series["name"].unique().sort())

    def published(self, periods: np.ndarray, freq: Freq) -> np.ndarray | None:
        """[predictor, time]: the mean of what became known in each period, or else the newest value."""
        if self.series is None:
            return None
        ends = calendar.dates(periods + 1, freq) - 1
        rows = []
        for name in self.names:
            one = self.series.filter(name=name).sort("known")
            known = one["known"].to_numpy()
            newest = np.searchsorted(known, ends, side="right") - 1
            fresh = (newest >= 0) & (ends - known[newest] <= np.timedelta64(_KEPT_DAYS, "D"))
            values = one["value"].to_numpy()
            first = np.searchsorted(known, calendar.dates(periods, freq)).clip(max=newest)
            sums = np.r_[0, np.cumsum(values)]
            mean = (sums[newest + 1] - sums[first]) / (newest + 1 - first)
            rows.append(np.where(fresh, np.where(first < newest, mean, values[newest]), np.nan))
        return np.array(rows)

    def issued(
        self, keys: list[tuple[str, str]], periods: np.ndarray, freq: Freq, horizon: int
    ) -> np.ndarray | None:
        """The newest forecast for each lead at the end of each period: [source, series, time, lead]."""
        if self.guidance is None:
            return None
        names = self.guidance["name"].unique().sort()
        found = np.full((len(names), len(keys), len(periods), horizon), np.nan)
        if not len(periods):
            return found
        table = self.guidance.sort("issued").with_columns(
            calendar.period_of(pl.col(column), freq).alias(column) for column in ("issued", "time")
        )
        for (name, station, variable), part in sorted(
            table.partition_by("name", "station", "variable", as_dict=True).items(),
            key=lambda item: -item[0].count(None),  # a series' own forecast overrides a general one
        ):
            rows = [
                i for i, key in enumerate(keys) if station in (None, key[0]) and variable in (None, key[1])
            ]
            for lead in range(1, horizon + 1):
                usable = (
                    part.with_columns(origin=pl.col("time") - lead)
                    .filter(pl.col("origin").is_between(pl.col("issued").clip(periods[0]), periods[-1]))
                    .unique("origin", keep="last")
                )
                cells = np.ix_(np.array(rows, dtype=int), usable["origin"].to_numpy() - periods[0])
                found[names.to_list().index(name), ..., lead - 1][cells] = usable["value"].to_numpy()
        return found
