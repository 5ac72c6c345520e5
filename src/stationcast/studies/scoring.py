"""The papers' scores of point forecasts, with the published figures and tests of the differences."""

from collections.abc import Mapping, Sequence
from importlib.resources import files
from itertools import combinations

import numpy as np
import polars as pl

from stationcast.core.forecast import OK
from stationcast.core.variables import describe
from stationcast.run.tuning import ALL_FOLDS, Candidate
from stationcast.studies.design import BASELINES, VALIDATION
from stationcast.verify.resampling import p_value

GROUP = ["task", "variable", "period"]
"""The models of one group are scored on the same cases."""
MEASURES = ("r", "rmse", "mae", "mape", "r2")
BETTER, WORSE, ALIKE, UNTESTED = "better", "worse", "no difference", "too few cases"
ONE_ORIGIN = "one origin: not tested"

_FEWEST_BLOCKS, _MOST_BLOCKS = 8, 12
_SHORTEST_BLOCK = 3
_LEVEL = 0.05
_NEAR_ZERO = 0.05
_ERROR = pl.col("predicted") - pl.col("observed")


def shared_cases(predictions: pl.DataFrame) -> pl.DataFrame:
    """Without the cases that some model lacks. A model that has none in a group keeps its rows, as nulls."""
    made = pl.col("predicted").is_not_null()
    failed = ~made.any().over(*GROUP, "model", "seed")
    # The baselines always lack a record's first two years. Any other model's gaps must be told.
    lacks = (~made).sum().over(*GROUP, "model", "seed")
    reason = pl.col("status").filter(~made).first().over(*GROUP, "model", "seed")
    status = (
        pl.when(~failed, lacks > 0, ~pl.col("model").is_in(BASELINES))
        .then(pl.format("{}, so {} of the cases are left out for every model", reason, lacks))
        .otherwise("status")
    )
    marked = predictions.with_columns(usable=made | failed, status=status)
    return marked.filter(pl.col("usable").all().over(*GROUP, "origin", "lead")).drop("usable")


def with_all_folds(predictions: pl.DataFrame) -> pl.DataFrame:
    """The cases of any folds once more, pooled. A model that failed on a fold has no pooled forecast."""
    folds = predictions.filter(pl.col("period").str.starts_with("fold "))
    whole = pl.col("predicted").is_not_null().all().over("task", "variable", "model", "seed")
    return pl.concat(
        [
            folds.with_columns(period=pl.lit(ALL_FOLDS), predicted=pl.when(whole).then("predicted")),
            predictions,
        ]
    )


def scores(predictions: pl.DataFrame, comparisons: pl.DataFrame, paper: str) -> pl.DataFrame:
    """A row for each group and model: the mean over seeds of each measure, and with several seeds its spread.

    R is Pearson's, and R2 is 1 minus the squared error over the variance of the observations. MAPE leaves out
    the observations of zero.
    """
    seen = pl.col("observed")
    each_seed = predictions.group_by(*GROUP, "model", "seed", maintain_order=True).agg(
        n=pl.col("predicted").count(),
        first=pl.col("time").min(),
        last=pl.col("time").max(),
        r=pl.when(pl.col("predicted").std() > 1e-9).then(pl.corr("predicted", "observed")),
        rmse=(_ERROR**2).mean().sqrt(),
        mae=_ERROR.abs().mean(),
        mape=100 * (_ERROR / seen).abs().filter(seen != 0).mean(),
        r2=pl.when(seen.var() > 0).then(1 - (_ERROR**2).mean() / seen.var(ddof=0)),
        zeros=(seen == 0).sum(),
        tiny=seen.abs().min() < _NEAR_ZERO * seen.abs().mean(),
        status=pl.col("status").filter(pl.col("status") != OK).first(),
    )
    spread = [
        pl.col(MEASURES).std().name.suffix("_sd"),
        pl.col("rmse").min().alias("rmse_min"),
        pl.col("rmse").max().alias("rmse_max"),
    ]
    table = (
        each_seed.fill_nan(None)
        .group_by(*GROUP, "model", maintain_order=True)
        .agg(
            pl.col("first", "last", "tiny").first(),
            pl.col("n", "zeros").max(),
            pl.col(MEASURES).mean(),
            (pl.col("n") > 0).sum().alias("seeds"),
            *(spread if predictions["seed"].n_unique() > 1 else ()),
            pl.col("status").drop_nulls().first().fill_null(OK),
        )
    )
    celsius = [name for name in table["variable"].unique() if describe(name).units == "degC"]
    note = (
        pl.when(pl.col("variable").is_in(celsius))
        .then(pl.lit("unreliable: degC has an arbitrary zero"))
        .when(pl.col("zeros") > 0)
        .then(pl.format("unreliable: leaves out the observations of zero ({})", "zeros"))
        .when("tiny")
        .then(pl.lit("unreliable: observations near zero dominate it"))
    )
    tests = comparisons.filter(other="climatology").drop("other")
    return (
        table.join(tests, on=[*GROUP, "model"], how="left", maintain_order="left")
        .join(published(paper), on=["variable", "model", "period"], how="left", maintain_order="left")
        .select(pl.exclude("zeros", "tiny", "status"), mape_note=note, status="status")
    )


def published(paper: str) -> pl.DataFrame:
    text = files("stationcast.studies").joinpath("published.csv").read_bytes()
    return pl.read_csv(text, comment_prefix="#").filter(paper=paper).drop("paper")


def compare(predictions: pl.DataFrame) -> pl.DataFrame:
    """Each pair of models in each group: the percentage by which the first's RMSE is lower, and a test.

    The test is paired and two-sided, on squared errors averaged over seeds and summed over blocks of time.
    Its p-values are not corrected for the number of pairs. A path from one origin is a single forecast, whose
    errors stay alike for months, so it gets none.
    """
    found = []
    squares = (
        predictions.drop_nulls("predicted")
        .group_by(*GROUP, "model", "time", maintain_order=True)
        .agg(pl.col("origin").max(), square=(_ERROR**2).mean())
    )
    for group, rows in squares.group_by(GROUP, maintain_order=True):
        wide = rows.pivot("model", index="time", values="square").sort("time").drop("time")
        # Climatology comes last, so that it is the `other` of every model.
        pairs = list(combinations(sorted(wide.columns, key=lambda name: name == "climatology"), 2))
        if not pairs:
            continue
        blocks = int(np.clip(len(wide) // _SHORTEST_BLOCK, 1, _MOST_BLOCKS))
        starts = np.arange(blocks) * len(wide) // blocks
        sums = dict(zip(wide.columns, np.add.reduceat(wide.to_numpy(), starts).T, strict=True))
        ours, theirs = (np.array([sums[name] for name in side]) for side in zip(*pairs, strict=True))
        with np.errstate(invalid="ignore", divide="ignore"):
            skill = 100 * (1 - np.sqrt(ours.sum(axis=1) / theirs.sum(axis=1)))
        untested = (
            ONE_ORIGIN if rows["origin"].n_unique() == 1 else UNTESTED if blocks < _FEWEST_BLOCKS else None
        )
        tested = np.full(len(pairs), np.nan) if untested else p_value(theirs - ours, two_sided=True)
        found += [
            (*group, *pair, *numbers, untested)
            for pair, *numbers in zip(pairs, skill.tolist(), tested.tolist(), strict=True)
        ]
    schema = dict.fromkeys([*GROUP, "model", "other"], pl.String) | dict.fromkeys(
        ["rmse_skill", "p_value"], pl.Float64
    )
    schema["verdict"] = pl.String
    verdict = (
        pl.when(pl.col("p_value").is_null())
        .then("verdict")
        .when(pl.col("p_value") > _LEVEL)
        .then(pl.lit(ALIKE))
        .when(pl.col("rmse_skill") > 0)
        .then(pl.lit(BETTER))
        .otherwise(pl.lit(WORSE))
    )
    return pl.DataFrame(found, schema, orient="row").fill_nan(None).with_columns(verdict=verdict)


def choose(
    predictions: pl.DataFrame, grid: Mapping[str, Sequence[Candidate]]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Every candidate's RMSE in the validation period, and the best ones' predictions by model."""
    settings = pl.DataFrame(
        {"model": name, "candidate": candidate.spec.name, **candidate.settings}
        for name, candidates in grid.items()
        for candidate in candidates
    )
    named = predictions.rename({"model": "candidate"})
    error = pl.when(pl.col("predicted").is_not_null().all()).then((_ERROR**2).mean().sqrt())
    errors = (
        named.filter(period=VALIDATION)
        .group_by("variable", "candidate", maintain_order=True)
        .agg(validation_rmse=error)
    )
    best = pl.col("validation_rmse").fill_null(np.inf).rank("ordinal").over("variable", "model") == 1
    table = errors.join(settings, on="candidate", maintain_order="left").with_columns(chosen=best)
    kept = named.join(
        table.filter("chosen").select("variable", "candidate", "model"),
        on=["variable", "candidate"],
        how="left",
        maintain_order="left",
    )
    kept = kept.with_columns(
        model=pl.when(pl.col("candidate").is_in(BASELINES)).then("candidate").otherwise("model")
    )
    columns = ["variable", *settings.drop("candidate").columns, "validation_rmse", "chosen"]
    return table.select(columns), kept.drop_nulls("model").select(predictions.columns)
