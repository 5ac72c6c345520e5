"""The short account of what was read, in which units, and what was left out."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from stationcast.core import calendar
from stationcast.core.variables import describe
from stationcast.readers.record import Record

Positions: TypeAlias = dict[str, tuple[str | None, float | None, float | None]]
"""Each station's name, latitude and longitude."""
CODED = "missing-value codes"
FLAGGED = "values that the publisher flags as failed or incomplete"


@dataclass
class Log:
    """What became of one file. `left_out` counts values by the reason."""

    form: str = "a table"
    notes: list[str] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)
    positions: Positions = field(default_factory=dict)
    converted: set[tuple[str, str]] = field(default_factory=set)
    """Each variable that was converted, and from which unit."""
    assumed: set[str] = field(default_factory=set)
    """The variables that were taken to be in our units."""
    future: int = 0
    clock: str = ""
    midpoint: bool = False
    """Whether the format's mean temperature is the midpoint of tmin and tmax."""
    own_layout: bool = False
    """Whether the table is headed as ours are, so that its values are likely to be in our units."""
    has_codes: bool = False
    """Whether the format states its missing-value codes, so that no other value is taken for one."""


def of_files(logs: dict[str, Log]) -> list[str]:
    forms = defaultdict(list)
    for name, log in logs.items():
        forms[log.form].append(name)
    notes = [f"Read {_some(names, 'files')} as {form}." for form, names in forms.items() if form]
    if forms.get(""):
        notes.append(f"Passed over {_some(forms[''], 'files')}, without dated values.")
    read = [log for log in logs.values() if log.form]
    notes += list(dict.fromkeys(note for log in read for note in log.notes))[:10]
    if converted := sorted({pair for log in read for pair in log.converted}):
        units = defaultdict(list)
        for variable, unit in converted:
            units[unit].append(variable)
        changes = [f"{', '.join(names)} from {unit}" for unit, names in units.items()]
        notes.append(f"Converted {'; '.join(changes)}.")
    if assumed := sorted({variable for log in read for variable in log.assumed}):
        notes.append(f"No unit is stated for {', '.join(assumed)}: read as metric (--units changes that).")
    left_out = sum((log.left_out for log in read), Counter())
    if left_out:
        notes.append(left(left_out))
    if future := sum(log.future for log in read):
        notes.append(
            f"Warning: left out {future:,} values dated in the future, or in a month that has not ended."
        )
    return notes


def left(counts: Counter[str]) -> str:
    return "Left out: " + "; ".join(f"{reason}: {count:,}" for reason, count in counts.items() if count) + "."


def of_record(record: Record) -> str:
    """Stations, variables, span and gaps."""
    assert record.step != "subdaily"
    stations = list(dict.fromkeys(key.station for key in record.keys))
    variables = [describe(name) for name in sorted({key.variable for key in record.keys})]
    listed = [f"{one.name} ({one.units})" if one.units else one.name for one in variables]
    first, last = record.time[record.edges[:-1]], record.time[record.edges[1:] - 1]
    gaps = int(np.sum(last - first + 1)) - len(record)
    span = " to ".join(calendar.label(int(period), record.step) for period in (first.min(), last.max()))
    period = calendar.PERIOD_NAME[record.step]
    missing = f"{gaps:,} missing {period}{'s' * (gaps != 1)}" if gaps else "no gaps"
    across = " across its series" * (gaps > 0 and len(record.keys) > 1)
    held = f"{_some(stations, 'stations')}: {_some(listed, 'variables', 10)}"
    return f"{held}; {record.step}, {span}; {missing}{across}."


def _some(names: list[str], plural: str, most: int = 3) -> str:
    return ", ".join(names) if len(names) <= most else f"{len(names):,} {plural}"
