"""From members to the rows that users get. Arrays here are [series, origin, lead, ...]."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from stationcast.core import calendar, climatology
from stationcast.core.climatology import mean_of
from stationcast.core.forecast import DECILES, QUANTILES, chance_below, quantiles, sample_quantiles
from stationcast.core.panel import Panel, key_table
from stationcast.run import products
from stationcast.run.normals import Normals, normals
from stationcast.run.task import Task
from stationcast.verify import measures

Columns = dict[str, np.ndarray]

_DRY_PER_DAY = 1 / 30  # a lower tercile under 1 mm a month separates nothing


@dataclass(frozen=True)
class Issued:
    """One model's sorted members, the product's own by now, and its status for each [series, origin]."""

    members: np.ndarray
    status: np.ndarray


class Cases:
    """The targets of some origins, with all that is known of them apart from any model."""

    def __init__(self, panel: Panel, origins: np.ndarray, task: Task) -> None:
        self.panel, self.origins, self.task = panel, origins, task
        self.record = task.product.observed(panel)
        self.ends = task.product.ends(origins, task.horizon)

    @cached_property
    def normals(self) -> Normals:
        return normals(self.record, self.origins, self.ends, self.task.normals, self.task.product.is_spi)

    @cached_property
    def levels(self) -> np.ndarray:
        """The normal, the lower and the upper tercile, each [series, origin, lead]."""
        levels = np.moveaxis(self._indexed(self.normals.levels), -1, 0)
        if self.task.product.is_spi:
            levels[0] *= 0
        return levels

    def indexed(self, issued: Issued) -> Issued:
        """With totals turned into the drought index, if that is the product. The other methods take this."""
        return Issued(self._indexed(issued.members), issued.status)

    def forecast_columns(self, members: np.ndarray) -> Columns:
        normal, lower, upper = self.levels
        below = chance_below(members, lower)
        not_above = chance_below(members, upper, inclusive=True)
        return {
            "mean": members.mean(axis=-1),
            **dict(
                zip(QUANTILES, np.moveaxis(quantiles(members, list(QUANTILES.values())), -1, 0), strict=True)
            ),
            "normal": normal,
            "p_below": below,
            "p_normal": not_above - below,
            "p_above": 1 - not_above,
        }

    @cached_property
    def observed(self) -> np.ndarray:
        return self._indexed(self.record.at(self.ends)[..., None])[..., 0]

    def reference_columns(self) -> Columns:
        """The errors of the running 30-year climatology. For a product it joins the same observed months."""
        product, freq = self.task.product, self.panel.freq
        targets = self.origins[:, None] + np.arange(1, self.task.leads + 1)
        # All months of a path come from one run of years, so that their sum is one that really happened.
        seen_by = self.origins[:, None] + (targets - targets[:, -1:]) * (product.span > 1)
        periods = climatology.running(seen_by, targets, freq)
        if product.span > 1:
            samples = self._indexed(product.join(self.panel, self.origins, self.panel.at(periods)))
            samples, distinct = samples.reshape(len(samples), self.ends.size, -1), np.arange(self.ends.size)
            same_as = distinct.reshape(self.ends.shape)
        else:  # most leads to one target share their climatology and their normals
            year = calendar.calendar_years(self.origins + 1, freq)[:, None]
            _, distinct, same_as = np.unique(
                periods[..., 0] * 10_000 + year, return_index=True, return_inverse=True
            )
            samples = self.panel.at(periods.reshape(self.ends.size, -1)[distinct])
        _, lower, upper = self.levels
        count = np.count_nonzero(~np.isnan(samples), axis=-1)
        with np.errstate(invalid="ignore"):
            below, above = (
                np.count_nonzero(beyond(samples, limit.reshape(len(limit), -1, 1)[:, distinct]), axis=-1)
                / count
                for beyond, limit in ((np.less, lower), (np.greater, upper))
            )
        deciles = sample_quantiles(samples, list(DECILES.values()))
        return {
            "climatology_mean": mean_of(samples)[:, same_as],
            "climatology_crps": measures.crps(self.observed, deciles[:, same_as]),
            "climatology_rps": measures.rps(
                self.observed, lower, upper, below[:, same_as], above[:, same_as]
            ),
            # Neighbouring days are alike: about five of them are worth one independent value.
            "climatology_size": count[:, same_as] / (5 if freq == "daily" else 1),
        }

    def crps(self, members: np.ndarray) -> np.ndarray:
        return measures.crps(self.observed, quantiles(members, list(DECILES.values())))

    def table(self, model: str, issued: Issued, more: Columns) -> pl.DataFrame:
        """One row for each series, origin and lead, in the documented order of columns, then `more`."""
        panel, product = self.panel, self.task.product
        shape = issued.members.shape[:-1]
        series, origin, lead = (index.ravel() for index in np.indices(shape))
        pair = series * len(self.origins) + origin
        keys = key_table(panel)
        if product.is_spi:
            keys = keys.with_columns(variable=pl.lit(product.name))
        spans, span_at = np.unique(self.normals.years @ [10_000, 1], return_inverse=True)
        names = pl.Series(
            [f"{span // 10_000}-{span % 10_000}" if span else None for span in spans], dtype=pl.String
        )
        least = _DRY_PER_DAY * product.span * calendar.days_in(self.ends, panel.freq)
        table = pl.DataFrame(
            {
                **keys[series].to_dict(),
                "model": pl.repeat(model, len(series), eager=True),
                "origin": calendar.dates(self.origins, panel.freq)[origin],
                "time": calendar.dates(product.stamps(self.ends), panel.freq)[origin, lead],
                "lead": lead + 1,
                **_flat(self.forecast_columns(issued.members)),
                "status": pl.Series(issued.status.ravel().tolist(), dtype=pl.String)[pair],
                "normals": names[span_at.ravel()[pair]],
                **_flat({"tercile_low": self.levels[1], "tercile_high": self.levels[2]}),
                "dry": (panel.totals[:, None, None] & (self.normals.levels[..., 1] < least)).ravel(),
                **_flat(self._threshold_columns(issued.members, keys["variable"].to_list()) | more),
            },
            nan_to_null=True,
        )
        joins = product.ahead < product.span - 1
        reason = "a past month that it needs is missing" if joins else "never observed at this time of year"
        unexplained = pl.col("mean").is_null() & ~pl.col("status").str.contains("^(too short|stale)")
        table = table.with_columns(status=pl.when(unexplained).then(pl.lit(reason)).otherwise("status"))
        return table.filter(pl.col("time").dt.month() == 1) if product.name == "years" else table

    def _threshold_columns(self, members: np.ndarray, variables: Sequence[str]) -> Columns:
        if not self.task.thresholds:
            return {}
        limits = np.array([self.task.thresholds.get(variable, np.nan) for variable in variables], dtype=float)
        limits = np.broadcast_to(limits[:, None, None], members.shape[:-1])
        return {
            "threshold": limits,
            "p_under": chance_below(members, limits),
            "p_over": 1 - chance_below(members, limits, inclusive=True),
        }

    def _indexed(self, values: np.ndarray) -> np.ndarray:
        return products.spi(values, self.normals.gamma) if self.task.product.is_spi else values


def _flat(columns: Columns) -> Columns:
    return {name: values.ravel() for name, values in columns.items()}
