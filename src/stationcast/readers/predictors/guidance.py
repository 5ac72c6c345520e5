"""Outside forecasts, such as a dynamical model's, in a table with an issue date."""

import numpy as np
import polars as pl

from stationcast.core.calendar import recast
from stationcast.core.errors import InputError
from stationcast.readers import headings, units
from stationcast.readers.labels import encode
from stationcast.readers.notes import Log
from stationcast.readers.options import Options
from stationcast.readers.record import DAY
from stationcast.readers.table import dates, numbers
from stationcast.readers.table.layout import tidy
from stationcast.readers.table.sheets import Sheet

_ISSUED = (
    "issued",
    "issue",
    "issue date",
    "issue time",
    "init",
    "init date",
    "init time",
    "origin",
    "initialisation",
    "initialization",
    "forecast reference time",
)
_TARGET = (
    "time",
    "target",
    "target date",
    "target month",
    "valid",
    "valid time",
    "valid date",
    "date",
    "month",
)


def is_guidance(sheet: Sheet) -> bool:
    return sheet.find(*_ISSUED) is not None


def read(sheet: Sheet, name: str) -> pl.DataFrame:
    """name, station, variable, issued, time and value. Members of an ensemble are averaged."""
    issue, target, lead = sheet.find(*_ISSUED), sheet.find(*_TARGET), sheet.find("lead", "lead months")
    assert issue is not None
    sheet = sheet.filter(
        pl.DataFrame(sheet.columns).select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    )
    issued = _days(sheet, issue, last=True)
    if target is not None:
        time = _days(sheet, target, last=False)
    elif lead is not None:
        leads = numbers.parse(sheet.columns[lead], sheet.lines, sheet.header[lead], Options())[0]
        if not ((leads >= 0) & (leads <= 120) & (leads % 1 == 0)).all():
            raise InputError("a lead is a whole number of months after the month of issue, from 0 to 120.")
        time = recast(recast(issued, "D", "M") + leads.astype(np.int32), "M", "D")
    else:
        raise InputError("it has an issue date but no period forecast. Add a column 'time' or 'lead'.")

    def labels(*names: str) -> pl.Series:
        cells = sheet.get(*names)
        found, places = encode(pl.Series([None] * len(issued), dtype=pl.String) if cells is None else cells)
        return pl.Series([tidy(label) or None for label in found], dtype=pl.String)[places]

    table = pl.DataFrame({"issued": issued, "time": time}).cast(pl.Int32).cast(pl.Date)
    table = table.with_columns(
        name=labels("model", "source").fill_null(name), station=labels("station", "station id")
    )
    plain = sheet.find("value", "forecast", "mean", "anomaly")
    columns = (
        [plain]
        if plain is not None
        else [i for i, text in enumerate(sheet.header) if headings.variable(text)]
    )
    if not columns:
        raise InputError(
            "it has an issue date but no values. Head their column 'value', or with a variable's name."
        )
    parts = []
    for index in columns:
        value = numbers.parse(sheet.columns[index], sheet.lines, sheet.header[index], Options())[0]
        said = headings.variable(sheet.header[index]) if plain is None else None
        if said and (unit := units.parse(said.unit, said.variable)):
            value = (value + unit.shift) * unit.scale
        variable = labels("variable")
        ours = {label: headings.canonical(label) for label in variable.drop_nulls().unique()}
        held = pl.lit(said.variable) if said else variable.replace(ours)
        parts.append(table.with_columns(variable=held, value=value))
    keys = ["name", "station", "variable", "issued", "time"]
    found = pl.concat(parts).filter(pl.col("value").is_finite() & ~pl.col("value").is_in([-9999.0, -999.0]))
    if sheet.find("member", "number", "realization") is None:
        found = found.unique(maintain_order=True)
        if len(twice := found.filter(pl.struct(keys).is_duplicated())):
            raise InputError(
                f"the forecast issued on {twice['issued'][0]} has two values for {twice['time'][0]}. "
                "If they are members of an ensemble, number them in a column 'member'."
            )
    return found.group_by(keys, maintain_order=True).agg(pl.col("value").mean())


def _days(sheet: Sheet, index: int, *, last: bool) -> np.ndarray:
    """A column as days since 1970. A month stands for its first or its `last` day."""
    times = dates.whole(sheet.columns[index], Options(), Log())
    if not times.valid.all():
        row = int(times.valid.argmin())
        raise InputError(
            f"line {sheet.lines[row]}: {sheet.columns[index][row]!r} is not a date. Write YYYY-MM-DD."
        )
    if times.step == "monthly":
        return recast(times.values + last, "M", "D") - last
    return times.values // DAY if times.step == "subdaily" else times.values
