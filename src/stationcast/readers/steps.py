"""Brings the records of several inputs to one step, with the variables that were asked for."""

from collections import Counter

from stationcast.core.calendar import recast
from stationcast.core.errors import NoValuesError
from stationcast.readers import headings, notes
from stationcast.readers.aggregate import coarsen
from stationcast.readers.clean import merged
from stationcast.readers.derived import with_extremes, with_midpoint
from stationcast.readers.notes import Log
from stationcast.readers.options import Options, listed
from stationcast.readers.record import DAY, STEPS, Record, Step


def combine(records: list[Record], options: Options, clock: str) -> tuple[Record, list[str]]:
    """One record at `options.freq`, or else at the coarsest step among them, and notes on what that took."""
    step: Step = options.freq or max("daily", *(r.step for r in records), key=STEPS.index)  # type: ignore[assignment]
    left_out: Counter[str] = Counter()
    wanted, remarks = _wanted(options), []
    parts = united(records, options, left_out)
    held = sorted({key.variable for part in parts for key in part.keys})
    coarse = []
    for part in parts:
        if "tmean" in wanted and "tmean" not in held:
            part = with_midpoint(part)
            remarks.append("tmean is the midpoint of tmin and tmax.")
        if part.step != step:
            part = with_extremes(part, wanted)
        part = selected(part, options)
        if not len(part):
            continue
        if part.step == "subdaily":
            remarks.append(
                f"Readings were made into days that begin at {options.day_start % 24:02}:00, by {clock}."
            )
            part = _counted(part, "daily", options, left_out)
        coarse.append(_counted(part, step, options, left_out))
        lost = sorted({key.variable for key in part.keys} - {key.variable for key in coarse[-1].keys})
        if lost and len(coarse[-1]):
            remarks.append(
                f"Warning: no {step} value of {', '.join(lost[:10])} is complete. A blank is not a 0."
            )
    _check_found(wanted, held, coarse, step, left_out)
    record = united(coarse, options, left_out)[0]
    return record, remarks + [notes.left(left_out)] * bool(+left_out)


def united(records: list[Record], options: Options, left_out: Counter[str]) -> list[Record]:
    """One record for each step that occurs, with no time twice."""
    groups = [[record for record in records if record.step == step and len(record)] for step in STEPS]
    log = Log(left_out=left_out)
    return [
        merged(Record.concat(group), options.duplicates, log) if len(group) > 1 else group[0]
        for group in groups
        if group
    ]


def selected(record: Record, options: Options) -> Record:
    wanted = {headings.key(name) for name in _wanted(options)}
    if not wanted:
        return record
    names = {name for name in {key.variable for key in record.keys} if headings.key(name) in wanted}
    return record.select([key.variable in names for key in record.keys])


def _wanted(options: Options) -> list[str]:
    return [headings.canonical(name) for name in listed(options.variables)]


def _counted(record: Record, step: Step, options: Options, left_out: Counter[str]) -> Record:
    """`coarsen`, counting the periods that had readings but too few."""
    coarse = coarsen(record, step, options.day_start)
    if len(record) and record.step != step:
        periods = (
            recast(record.time, "D", "M")
            if step == "monthly"
            else (record.clock - options.day_start * DAY // 24) // DAY
        )
        changes = periods[1:] != periods[:-1]
        changes[record.edges[1:-1] - 1] = True
        reason = "months with too few days" if step == "monthly" else "days with too few readings"
        left_out[reason] += int(changes.sum()) + 1 - len(coarse)
    return coarse


def _check_found(
    wanted: list[str], held: list[str], records: list[Record], step: Step, left_out: Counter[str]
) -> None:
    found = {
        headings.key(name) for name in (*held, *(key.variable for record in records for key in record.keys))
    }
    if absent := [name for name in wanted if headings.key(name) not in found]:
        raise NoValuesError(
            f"The input has no {step} {', '.join(absent)}. Choose --variables from {', '.join(held[:20])}."
        )
    if not any(map(len, records)):
        remedy = "Give a longer record, or use --freq daily."
        if step == "daily":
            remedy = "A day's mean needs readings over three quarters of it, and its total needs them all."
        raise NoValuesError(f"No {step} value is complete. {notes.left(left_out)} {remedy}")
