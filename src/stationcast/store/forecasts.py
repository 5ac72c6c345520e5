"""The forecasts that were issued: the newest, their messages, and their scores so far."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from stationcast.core.forecast import DECILES, QUANTILES
from stationcast.store.derive import Snapshot
from stationcast.store.tables import Store
from stationcast.verify.measures import crps
from stationcast.verify.scores import inside

_SCORED = 3_000_000  # the newest rows that live skill is taken over
_INTERNAL = ("schedule", "fit", "climatology", "batch")
_TERCILES = ("p_below", "p_normal", "p_above", "tercile_low", "tercile_high", "dry")
_BY_LEAD = ("time", "lead", "mean", *QUANTILES, "normal", "normals", *_TERCILES, "skill", "verdict")


def latest(store: Store, stations: Sequence[str] | None = None) -> pl.DataFrame:
    """Each station's newest forecast from each model and step."""
    rows = store.forecasts.scan(store.forecasts.refresh().files(), stations and sorted(stations))
    return _newest(rows).drop(_INTERNAL).collect()


def unpublished(store: Store, schedule: str, batch: int | None) -> pl.DataFrame:
    """A schedule's newest issue for each station, if it came after a batch."""
    rows = store.forecasts.scan(store.forecasts.since(batch)).filter(
        pl.col("batch") > (batch or 0), schedule=schedule
    )
    return _newest(rows).collect()


def messages(rows: pl.DataFrame) -> pl.DataFrame:
    """`station` and a JSON `message` for each series."""
    head = [
        "id",
        "station",
        "variable",
        "model",
        "freq",
        "origin",
        "provisional",
        "trained_through",
        "status",
    ]
    issues = rows.group_by(head, maintain_order=True).agg(
        issued=pl.col("issued").first().dt.strftime("%Y-%m-%dT%H:%M:%S%.3fZ"), leads=pl.struct(_BY_LEAD)
    )
    message = pl.struct(pl.lit(1).alias("format"), *head, "issued", "leads").struct.json_encode()
    return issues.select("station", message=message)


def _newest(rows: pl.LazyFrame) -> pl.LazyFrame:
    key = ["station", "model", "freq"]
    newest = rows.group_by(key).agg(pl.col("batch").max()).collect()
    return rows.join(newest.lazy(), on=[*key, "batch"], how="semi").sort(*key, "variable", "lead")


def live_skill(store: Store) -> pl.DataFrame:
    """By model, step, variable and lead, the scores of issued forecasts whose period has since been observed.

    The last issue from each origin is scored, against the observations as now corrected. `crps_skill` is
    the gain in percent over the 30-year climatology that was known at the origin.
    """
    files = store.forecasts.refresh().files()[::-1]
    count = np.searchsorted(np.cumsum([file.rows for file in files]), _SCORED) + 1
    snapshot, series = Snapshot.of(store), ["station", "variable", "time", "freq"]
    issued = store.forecasts.scan(files[:count]).drop_nulls("mean")
    dates = issued.select(first=pl.col("time").min(), last=pl.col("time").max()).collect().row(0)
    observed = pl.concat(
        snapshot.values(freq, None if dates[0] else [], dates if dates[0] else None).with_columns(
            freq=pl.lit(freq)
        )
        for freq in ("daily", "monthly")
    )
    cases = (
        issued.join(observed, on=series)
        .sort("batch")
        .unique([*series, "model", "origin"], keep="last")
        .with_columns(pl.col("climatology").list.to_array(len(DECILES)))
        .collect()
    )
    seen, value = cases["value"].to_numpy(), pl.col("value")
    cases = cases.with_columns(
        crps=crps(seen, cases.select(*DECILES).to_numpy()),
        reference=crps(seen, cases["climatology"].to_numpy()),
    )
    known = pl.col("reference").is_not_nan()
    ours, theirs = (pl.col(name).filter(known).sum() for name in ("crps", "reference"))
    key = ["model", "freq", "variable", "lead"]
    return (
        cases.group_by(key)
        .agg(
            n=pl.len(),
            mae=(pl.col("mean") - value).abs().mean(),
            crps=pl.col("crps").mean(),
            crps_skill=pl.when(theirs > 0).then(100 * (1 - ours / theirs)),
            cover80=100 * inside(value, "q10", "q90").mean(),
        )
        .sort(key)
    )
