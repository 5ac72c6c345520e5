"""From a study's arguments and input to its models and series."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from stationcast.api.reading import Observations, read
from stationcast.api.tasks import ModelLike
from stationcast.core.errors import InputError
from stationcast.core.panel import Panel
from stationcast.readers.options import listed
from stationcast.run import catalogue
from stationcast.run.catalogue import Spec
from stationcast.studies.design import BASELINES, Paper

_MOST_NAMED = 12


def models(
    paper: Paper,
    only: str | Sequence[str],
    add: ModelLike | Sequence[ModelLike],
    settings: Mapping[str, Any],
) -> tuple[tuple[Spec, ...], tuple[Spec, ...]]:
    """The paper's models under its names for them, and the added ones, each with the settings it has."""
    own = paper.models()
    wanted = {name.upper() for name in listed(only)} or set(own)
    for unknown in wanted - set(own):
        raise InputError(
            f"The {paper.name} study has no model {unknown}. Choose from {', '.join(own)}, or use --add."
        )
    if "seed" in settings:
        raise InputError("Give the seed with --seed, which --seeds counts on from.")
    specs = [replace(catalogue.model(which), name=name) for name, which in own.items() if name in wanted]
    given = listed(add) if isinstance(add, str) else add if isinstance(add, Sequence) else [add]
    added = [catalogue.model(which) for which in given]
    for name in {spec.name for spec in added} & set(BASELINES):
        raise InputError(f"{name} is in every score table already. Leave it out of --add.")
    names = {spec.name for spec in added}
    changes = {}
    for setting, value in settings.items():
        owner, dot, rest = setting.partition(".")
        changes[
            f"{owner.upper()}.{rest}" if dot and owner not in names and owner.upper() in own else setting
        ] = value
    everyone = catalogue.several([*specs, *added], changes)
    return everyone[: len(specs)], everyone[len(specs) :]


def series(
    paper: Paper, source: Any, station: str | None, reading: Mapping[str, Any]
) -> tuple[Observations, tuple[Panel, ...], list[str]]:
    """What was read, one station's usable series in the paper's order, and notes on those skipped."""
    options = dict(reading)
    if options.pop("freq", paper.freq) != paper.freq:
        raise InputError(f"The {paper.name} study is {paper.freq}. Leave out --freq.")
    asked = listed(options.pop("variables", None))
    observations = read(source, station=station, variables=asked or None, **options)
    station = _one_station(observations, station)
    if paper.freq == "daily" and observations.record.step == "monthly":
        raise InputError(f"The {paper.name} study needs daily values, and {station} has monthly ones.")

    found = []
    notes: list[str] = []
    held = dict.fromkeys(key.variable for key in observations.record.keys if key.station == station)
    for variable in asked or paper.variables:
        try:
            found.append(paper.select(_one_series(observations, station, variable, paper, notes)))
        except InputError as error:
            notes.append(f"{variable} is skipped: {error}.")
    if not found:
        raise InputError(
            f"The {paper.name} study has nothing to run on. {' '.join(notes)} "
            f"{station} has {', '.join(held)}; --variables chooses among them."
        )
    return observations, tuple({one.variables: one for one in found}.values()), [*observations.notes, *notes]


def _one_station(observations: Observations, asked: str | None) -> str:
    stations = list(dict.fromkeys(key.station for key in observations.record.keys))
    if asked in stations:
        return str(asked)
    if asked is None and len(stations) == 1:
        return stations[0]
    some = ", ".join(stations[:_MOST_NAMED]) + ", ..." * (len(stations) > _MOST_NAMED)
    problem = f"The input has no station {asked!r}" if asked else f"The input has {len(stations)} stations"
    raise InputError(f"{problem}. A study is of one: give --station with one of {some}.")


def _one_series(
    observations: Observations, station: str, variable: str, paper: Paper, notes: list[str]
) -> Panel:
    """A variable at the paper's step, derived from others where `read` can do so."""
    try:
        found = read(observations, freq=paper.freq, variables=[variable])
        row = found.panel.stations.index(station)
    except ValueError:
        raise InputError(f"the input has no complete {paper.freq} values of it") from None
    notes += [f"{variable}: {note}" for note in found.notes[len(observations.notes) - 1 : -1]]
    return found.panel.take(np.array([row]))
