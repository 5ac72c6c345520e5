"""Variables that follow from others, and the choice of variables."""

import numpy as np

from stationcast.readers.record import Key, Record

_EXTREMES = {"tmin": "tmin_extreme", "tmax": "tmax_extreme"}


def with_midpoint(record: Record) -> Record:
    """Add tmean as the midpoint of tmin and tmax.

    A station keeps its own tmean instead if that is nearly as complete. The two are never mixed, because
    they differ by some tenths of a degree.
    """
    if record.step == "subdaily":
        return record
    place = {key: series for series, key in enumerate(record.keys)}
    parts, keep = [], [True] * len(record.keys)
    for key, series in place.items():
        other, own = (place.get(Key(key.station, name)) for name in ("tmax", "tmean"))
        if key.variable != "tmin" or other is None:
            continue
        low, high = record.rows(series), record.rows(other)
        match = np.searchsorted(record.time[high], record.time[low]).clip(max=high.stop - high.start - 1)
        both = record.time[high][match] == record.time[low]
        if not both.any() or (own is not None and record.counts[own] >= 0.9 * both.sum()):
            continue
        if own is not None:
            keep[own] = False
        value = ((record.value[low][both] + record.value[high][match[both]]) / 2).round(7)
        edges = np.array([0, len(value)])
        parts.append(Record([Key(key.station, "tmean")], edges, record.time[low][both], value, record.step))
    return Record.concat([record.select(keep), *parts])


def with_extremes(record: Record, wanted: list[str]) -> Record:
    """Add the wanted extremes that coarser periods of this record can give, as series still to be reduced."""
    if record.step == "monthly":
        return record
    present = {key.variable for key in record.keys}
    parts = [record]
    for daily, monthly in _EXTREMES.items():
        source = "tmean" if record.step == "subdaily" and daily not in present else daily
        names = [daily] * (source != daily) + [monthly]
        parts += [record.renamed({source: name}) for name in names if name in wanted and name not in present]
    return Record.concat(parts)
