"""Climate indices, the user's own series and outside forecasts, each with the day on which it was known."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from stationcast.core.calendar import recast
from stationcast.core.errors import AmbiguousInputError, InputError, NoTableError
from stationcast.core.predictors import Predictors
from stationcast.readers import headings, inputs
from stationcast.readers.aggregate import by_step, coarsen
from stationcast.readers.clean import merged, without_codes
from stationcast.readers.formats import dispatch
from stationcast.readers.notes import Log
from stationcast.readers.options import Options
from stationcast.readers.predictors import guidance, indices
from stationcast.readers.record import Key, Record
from stationcast.readers.sources import Source
from stationcast.readers.table import sheets
from stationcast.readers.table.layout import melt
from stationcast.readers.table.roles import describe
from stationcast.readers.table.sheets import Sheet

_UNNAMED = "\0"


def gather(given: list[Any], delay: int | None) -> Predictors:
    if delay is not None and not 0 <= delay <= 120:
        raise InputError(f"A predictor's delay is 0 to 120 months, not {delay}.")
    series, forecasts = [], []
    for item, chosen in inputs.expand(given):
        for source in inputs.opened(item, chosen) if isinstance(item, Path | Source) else [None]:
            name = source.stem if source else "predictor"
            try:
                with dispatch.naming(source.name if source else "the frame"):
                    if source and (index := indices.read(source)):
                        series.append(_known(*index, delay))
                        continue
                    sheet = (
                        dispatch.first_sheet(source) if source else sheets.from_frame(inputs.to_frame(item))
                    )
                    if guidance.is_guidance(sheet):
                        forecasts.append(guidance.read(sheet, name))
                    else:
                        about = " ".join([name, sheet.title])
                        series += [_known(record, about, delay) for record in _records(sheet, name)]
            except NoTableError:
                if not source or source.chosen:
                    raise
    table = pl.concat(series).unique(maintain_order=True) if series else pl.DataFrame()
    if table.is_empty() and not forecasts:
        raise InputError("The predictors hold no dated values.")
    if series and len(twice := table.filter(pl.struct("name", "known").is_duplicated())):
        raise InputError(
            f"Two different predictors are called {twice['name'][0]!r}. Rename a file or column."
        )
    return Predictors(table if len(table) else None, pl.concat(forecasts) if forecasts else None)


def _records(sheet: Sheet, name: str) -> list[Record]:
    """A user's series. They keep their own units, and any finite value is allowed."""
    log = Log()
    if dispatch.service_of(sheet, Options()):
        found = dispatch.read_sheet(sheet, name, [], Options(), log)
    else:
        try:
            layout = describe(replace(sheet, title=""), name, [], Options(), log)
        except AmbiguousInputError as error:
            if error.option != "variable":
                raise
            layout = describe(sheet, name, [], Options(variable=_UNNAMED), log)
        found = [without_codes(part, log) for part in by_step(melt(sheet, layout, Options(), log))]
    records = []
    for record in filter(len, found):
        record = merged(record.where(np.isfinite(record.value)), None, log)
        record = coarsen(record, "daily") if record.step == "subdaily" else record
        parts = [
            [key.station] * (key.station != name) + [key.variable] * (key.variable != _UNNAMED)
            for key in record.keys
        ]
        records.append(replace(record, keys=[Key(" ".join(part) or name, "") for part in parts]))
    return records


def _known(record: Record, about: str, delay: int | None) -> pl.DataFrame:
    """name, known and value. `about` is what the file says of itself."""
    parts = []
    for row, key in enumerate(record.keys):
        rows = record.rows(row)
        time, value = record.time[rows], record.value[rows]
        text = f"{key.station} {about}" if len(record.keys) == 1 else key.station
        words = " ".join(headings.words(text))
        if re.search(r"\bamo(n|\b)", words) and record.step == "monthly":
            time, value = indices.without_hindsight(time, value)
        months = indices.centring(words) + (indices.is_published(words) if delay is None else delay)
        ends = recast(time + 1, "M", "D") - 1 if record.step == "monthly" else time
        known = pl.Series(ends, dtype=pl.Int32).cast(pl.Date).dt.offset_by(f"{months}mo")
        known = known.dt.month_end() if record.step == "monthly" else known
        part = pl.DataFrame({"known": known, "value": value}).unique(
            "known", keep="last", maintain_order=True
        )
        parts.append(part.select(pl.lit(key.station).alias("name"), "known", "value"))
    schema = {"name": pl.String, "known": pl.Date, "value": pl.Float64}
    return pl.concat(parts) if parts else pl.DataFrame(schema=schema)
