"""Stations that are pooled. A group depends only on the stations' names, so every engine agrees on it."""

from collections.abc import Iterable

import numpy as np

from stationcast.core.panel import Panel

GROUP_SIZE = 64


def group_numbers(stations: Iterable[str]) -> dict[str, int]:
    """Each station's group: even runs of at most 64 sorted names. Services number neighbours alike."""
    names = sorted(set(stations))
    count = -(-len(names) // GROUP_SIZE)
    return {name: position * count // len(names) for position, name in enumerate(names)}


def split(panel: Panel) -> list[Panel]:
    numbers = group_numbers(panel.stations)
    of_row = np.array([numbers[station] for station in panel.stations])
    return [panel.take(np.flatnonzero(of_row == number)) for number in range(of_row.max() + 1)]
