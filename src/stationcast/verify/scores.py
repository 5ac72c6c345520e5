"""Scores as sums and counts, which add across groups of stations. Ratios and roots come last."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Final

import numpy as np
import polars as pl
import polars.selectors as cs

from stationcast.core.forecast import DECILES
from stationcast.core.variables import VARIABLES
from stationcast.verify.resampling import p_value, skill_interval

ALL = "all"
NOT_VERIFIED = "not verified"
KEYS = ["station", "variable", "model", "lead", "season"]
_ENGINE: Final = "in-memory"  # the streaming engine adds in an order that varies from run to run
_POOLED = KEYS[1:]
_FEWEST_BLOCKS = 6  # with fewer, even a gain in every block is not significant at 5%
_SEASONS = dict(enumerate(["DJF", "MAM", "JJA", "SON"]))
_TEMPERATURES = [name for name, variable in VARIABLES.items() if variable.units == "degC"]


@dataclass(frozen=True)
class Scores:
    """`stations` has finished scores, since a station is never split. The rest are sums over stations.

    `sums` is by variable, model, lead, season and block of time. `reliability` has, by variable, model, lead,
    category ('below', 'normal', 'above') and tenth of chance (`bin`), the number of cases `n`, their summed
    `chance` and the `hits`. `pit` counts the observations between each pair of deciles (`bin`).
    """

    stations: pl.DataFrame
    sums: pl.DataFrame
    reliability: pl.DataFrame
    pit: pl.DataFrame

    @classmethod
    def of(cls, hindcasts: pl.DataFrame, by_season: bool = True) -> "Scores":
        """From hindcasts with a column `block`. Rows without an observation or a reference are left out."""
        cases = hindcasts.lazy().drop_nulls(["crps", "climatology_crps"])
        season = (pl.col("time").dt.month() % 12 // 3).replace_strict(_SEASONS, return_dtype=pl.String)
        terms = cases.select(*KEYS[:-1], "block", season=season, **_terms(hindcasts.columns))
        years, seasons, pooled, reliability, pit = pl.collect_all(
            [
                _summed(terms.with_columns(season=pl.lit(ALL)), [*KEYS, "block"]),
                _summed(terms if by_season else terms.clear(), [*KEYS, "block"]),
                _summed(terms, [*_POOLED, "block"]),
                _reliability(cases),
                _pit(cases),
            ],
            engine=_ENGINE,
        )
        return cls(_finished(pl.concat([years, seasons]), KEYS), pooled, reliability, pit)

    @classmethod
    def added(cls, parts: Sequence["Scores"]) -> "Scores":
        def total(name: str, keys: list[str]) -> pl.DataFrame:
            return (
                _summed(pl.concat(getattr(part, name) for part in parts).lazy(), keys)
                .sort(keys)
                .collect(engine=_ENGINE)
            )

        return cls(
            pl.concat(part.stations for part in parts),
            total("sums", [*_POOLED, "block"]),
            total("reliability", ["variable", "model", "lead", "category", "bin"]),
            total("pit", ["variable", "model", "lead", "bin"]),
        )

    def pooled(self) -> pl.DataFrame:
        """Scores over all stations together, by season and for the whole year."""
        sums = pl.concat([self.sums, self._whole_year()], how="diagonal")
        return _finished(sums, _POOLED).select(pl.lit(ALL).alias("station"), pl.all())

    def comparisons(self) -> pl.DataFrame:
        """By variable and lead, each model's CRPS skill over each other one, with a paired test."""
        sums, keys, found = self._whole_year(), ["variable", "lead"], []
        for first, second in combinations(sums["model"].unique().sort(), 2):
            pair = sums.filter(model=first).join(sums.filter(model=second), on=[*keys, "block"])
            rows, (ours, theirs) = _by_block(pair, keys, ["crps", "crps_right"])
            with np.errstate(invalid="ignore", divide="ignore"):
                skill = 100 * (1 - ours.sum(axis=1) / theirs.sum(axis=1))
            tested = {"crps_skill": skill, "p_value": p_value(theirs - ours, two_sided=True)}
            found.append(rows.with_columns(model=pl.lit(first), other=pl.lit(second), **tested))
        return pl.concat(found).fill_nan(None) if found else pl.DataFrame()

    def _whole_year(self) -> pl.DataFrame:
        return _summed(self.sums.lazy().with_columns(season=pl.lit(ALL)), [*_POOLED, "block"]).collect(
            engine=_ENGINE
        )


def _terms(columns: list[str]) -> dict[str, pl.Expr]:
    seen, mean = pl.col("observed"), pl.col("mean")
    error = mean - seen
    below, above = seen < pl.col("tercile_low"), seen > pl.col("tercile_high")
    terms = {
        "n": pl.lit(1),
        "error": error,
        "absolute": error.abs(),
        "square": error**2,
        "zeros": seen == 0,
        "relative": pl.when(seen != 0).then((error / seen).abs()),
        **_moments("r", mean, seen),
        **_moments("acc", mean - pl.col("normal"), seen - pl.col("normal")),
        "crps": pl.col("crps"),
        "n_rps": below.is_not_null(),
        "rps": (pl.col("p_below") - below) ** 2 + (pl.col("p_above") - above) ** 2,
        "cover80": inside(seen, "q10", "q90"),
        "cover90": inside(seen, "q05", "q95"),
        "climatology_square": (pl.col("climatology_mean") - seen) ** 2,
        "climatology_crps": pl.col("climatology_crps"),
        "climatology_rps": pl.col("climatology_rps"),
        # A climatology of n values scores 1 + 1/n times worse than its true distribution (Ferro et al. 2008).
        "fair_crps": pl.col("climatology_crps") / (1 + 1 / pl.col("climatology_size")),
    }
    for name in ("trend", "persistence"):
        terms[f"{name}_crps"] = (
            pl.coalesce(f"{name}_crps", "crps") if f"{name}_crps" in columns else pl.lit(0)
        )
    return {name: term.cast(pl.Float64) for name, term in terms.items()}


def _moments(name: str, x: pl.Expr, y: pl.Expr) -> dict[str, pl.Expr]:
    parts = {"n": x.is_not_null(), "x": x, "y": y, "xx": x * x, "yy": y * y, "xy": x * y}
    return {f"{name}_{part}": term for part, term in parts.items()}


def _correlation(name: str) -> pl.Expr:
    n, x, y, xx, yy, xy = (pl.col(f"{name}_{part}") for part in ("n", "x", "y", "xx", "yy", "xy"))
    varies = (n * xx - x * x > 1e-12 * n * xx) & (n * yy - y * y > 1e-12 * n * yy)
    return pl.when(varies).then((n * xy - x * y) / ((n * xx - x * x) * (n * yy - y * y)).sqrt())


def inside(seen: pl.Expr, low: str, high: str) -> pl.Expr:
    """A dry month can lie exactly on a quantile of zero, and then counts as half inside."""
    edges = pl.col(low), pl.col(high)
    return (seen.is_between(*edges).cast(pl.Float64) + seen.is_between(*edges, "none")) / 2


def _summed(terms: pl.LazyFrame, keys: list[str]) -> pl.LazyFrame:
    return terms.group_by(keys, maintain_order=True).agg((cs.numeric() - cs.by_name(keys)).sum())


def _by_block(
    sums: pl.DataFrame, keys: list[str], columns: list[str]
) -> tuple[pl.DataFrame, list[np.ndarray]]:
    """The sorted distinct keys, and each column as [key, block]."""
    sums = sums.select(*keys, "block", *columns).sort(keys)
    row = sums.select(pl.struct(keys).rle_id()).to_series().to_numpy()
    rows = sums.select(keys)[np.flatnonzero(np.diff(row, prepend=-1))]
    block = sums["block"].to_numpy()
    arrays = np.zeros((len(columns), len(rows), block.max(initial=0) + 1))
    arrays[:, row, block] = sums.select(columns).to_numpy().T
    return rows, list(arrays)


def _finished(sums: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    _, (score, reference, fair) = _by_block(sums, keys, ["crps", "climatology_crps", "fair_crps"])
    low, high = skill_interval(score, reference).T
    n = pl.col("n")

    def skill(ours: str, theirs: str) -> pl.Expr:
        return pl.when(pl.col(theirs) > 0).then(100 * (1 - pl.col(ours) / pl.col(theirs)))

    gain, shown = skill("crps", "fair_crps"), skill("crps", "climatology_crps")
    return (
        _summed(sums.lazy().drop("block"), keys)
        .sort(keys)
        .collect(engine=_ENGINE)
        .with_columns(low=low, high=high, p_value=p_value(fair - score), blocks=(reference > 0).sum(axis=1))
        .select(
            *keys,
            n=n.cast(pl.Int64),
            r=_correlation("r"),
            acc=_correlation("acc"),
            rmse=(pl.col("square") / n).sqrt(),
            mae=pl.col("absolute") / n,
            mape=pl.when(pl.col("zeros") == 0).then(100 * pl.col("relative") / n),
            mape_note=pl.when(pl.col("zeros") > 0)
            .then(pl.lit("undefined: an observation is zero"))
            .when(pl.col("variable").is_in(_TEMPERATURES))
            .then(pl.lit("unreliable: degC has an arbitrary zero")),
            bias=pl.col("error") / n,
            crps=pl.col("crps") / n,
            rps=pl.col("rps") / pl.col("n_rps"),
            cover80=100 * pl.col("cover80") / n,
            cover90=100 * pl.col("cover90") / n,
            rmse_skill=100 * (1 - (1 - skill("square", "climatology_square") / 100).sqrt()),
            rps_skill=skill("rps", "climatology_rps"),
            crps_skill=shown,
            crps_skill_low="low",
            crps_skill_high="high",
            crps_skill_trend=skill("crps", "trend_crps"),
            crps_skill_persistence=skill("crps", "persistence_crps"),
            p_value="p_value",
            verdict=pl.when(pl.col("blocks") < _FEWEST_BLOCKS)
            .then(pl.lit(NOT_VERIFIED))
            .when(pl.col("p_value") > 0.05)
            .then(pl.lit("none"))
            .when((gain < 5) | (shown < 9.5))
            .then(pl.lit("slight"))
            .when((gain < 15) | (shown < 19.5))
            .then(pl.lit("modest"))
            .otherwise(pl.lit("good")),
        )
        .fill_nan(None)
    )


def _reliability(cases: pl.LazyFrame) -> pl.LazyFrame:
    below, above = pl.col("observed") < pl.col("tercile_low"), pl.col("observed") > pl.col("tercile_high")
    cases = cases.filter(~pl.col("dry"), pl.col("p_below").is_not_null())
    return pl.concat(
        cases.group_by("variable", "model", "lead", bin=(pl.col(f"p_{name}") * 10).cast(pl.Int32).clip(0, 9))
        .agg(n=pl.len().cast(pl.Int64), chance=pl.col(f"p_{name}").sum(), hits=happened.sum().cast(pl.Int64))
        .with_columns(category=pl.lit(name))
        for name, happened in {"below": below, "normal": ~below & ~above, "above": above}.items()
    )


def _pit(cases: pl.LazyFrame) -> pl.LazyFrame:
    """An observation that equals several deciles, as no rain does, goes to each of their bins in turn."""
    seen = pl.col("observed")
    first = pl.sum_horizontal(seen > pl.col(name) for name in DECILES)
    last = pl.sum_horizontal(seen >= pl.col(name) for name in DECILES)
    turn = (pl.col("time").cast(pl.Int32) * 0.6180339887) % 1
    bins = (first + (last - first + 1) * turn).cast(pl.Int32)
    return cases.group_by("variable", "model", "lead", bin=bins).agg(n=pl.len().cast(pl.Int64))
