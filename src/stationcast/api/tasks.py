"""Turns the arguments that `forecast` and `backtest` share into a checked task."""

import re
from collections.abc import Mapping, Sequence
from math import isfinite
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from stationcast.api.reading import read_predictors
from stationcast.core import calendar
from stationcast.core.calendar import PERIOD_NAME, Freq
from stationcast.core.errors import InputError
from stationcast.core.model import Model
from stationcast.core.panel import Panel
from stationcast.run import catalogue, continuing
from stationcast.run.catalogue import Spec
from stationcast.run.products import PRODUCTS
from stationcast.run.task import Task

ModelLike: TypeAlias = str | Model | Spec

LONGEST: dict[Freq, int] = {"monthly": 120, "daily": 366}
_DAILY_HORIZON = 14
_SHORTEST_NORMALS = 10
_DROUGHT = -1.0  # where McKee's "moderate drought" begins


def choose_models(
    models: Sequence[ModelLike], settings: Mapping[str, Any] | None, seed: int | None, load: str | Path | None
) -> tuple[tuple[Spec, ...], Freq | None]:
    """The models, `auto` if none is named, and the step that a saved one needs."""
    seeded = {} if seed is None else {"seed": seed}
    if load is None:
        return catalogue.several(list(models) or ["auto"], {**(settings or {}), **seeded}), None
    from stationcast.store import saved

    if settings:
        raise InputError("A saved model keeps the settings of its fit. Leave out --set, or fit it again.")
    fits = saved.load(load)
    named = catalogue.several(list(models), seeded)
    own = next((spec for spec in named if spec.name == fits[0].model), None)
    return (continuing.restore(fits, own), *(spec for spec in named if spec is not own)), fits[0].freq


def choose_model(
    model: ModelLike | None,
    settings: Mapping[str, Any] | None,
    seed: int | None,
    load: str | Path | None = None,
) -> tuple[Spec, Freq | None]:
    """`choose_models` where there is room for only one."""
    (spec, *others), freq = choose_models([] if model is None else [model], settings, seed, load)
    if others:
        raise InputError(f"{load} holds the model {spec.name}, not {others[0].name}. Leave out --model.")
    return spec, freq


def make_task(
    models: tuple[Spec, ...],
    freq: Freq,
    horizon: int | None = None,
    product: str = "periods",
    normals: str | tuple[int, int] | None = None,
    thresholds: Mapping[str, float] | None = None,
    predictors: Any = None,
    predictor_delay: int | None = None,
) -> Task:
    if freq not in LONGEST:
        raise InputError(f"There is no step {freq!r}. Give --freq monthly or daily.")
    chosen = PRODUCTS.get(product.lower().replace("-", ""))
    if chosen is None:
        raise InputError(f"There is no product {product!r}. Choose one of: {', '.join(PRODUCTS)}.")
    if chosen.span > 1 and freq != "monthly":
        raise InputError(f"The product {chosen.name} is made from months. Leave out --freq {freq}.")
    if horizon is None:
        horizon = chosen.horizon if freq == "monthly" else _DAILY_HORIZON
    shortest = chosen.span if chosen.name == "years" else 1
    if not shortest <= horizon <= LONGEST[freq]:
        raise InputError(
            f"The horizon is {horizon}. Give {shortest} to {LONGEST[freq]} {PERIOD_NAME[freq]}s."
        )
    limits = {chosen.name: _DROUGHT} if chosen.is_spi else {}
    limits |= thresholds or {}
    if not all(map(isfinite, limits.values())):
        raise InputError(f"A threshold must be a finite number, but got {limits}.")
    given = predictors is not None and not (isinstance(predictors, list | tuple) and not predictors)
    return Task(
        models,
        horizon,
        chosen,
        normals_years(normals) if normals else None,
        limits,
        read_predictors(predictors, predictor_delay) if given else None,
    )


def rows_for(task: Task, panel: Panel) -> Panel:
    """The series that the task applies to."""
    check_against(task, set(panel.variables), panel.start, panel.end, panel.freq)
    return panel.take(np.flatnonzero(np.array(panel.variables) == "precip")) if task.product.is_spi else panel


def check_against(task: Task, variables: set[str], start: int, end: int, freq: Freq) -> None:
    """Stop if the task asks for what an input with these variables and periods does not have."""
    first, last = calendar.calendar_years([start, end], freq)
    if task.normals and min(task.normals[1], last) - max(task.normals[0], first) < _SHORTEST_NORMALS - 1:
        raise InputError(
            f"The normals period {task.normals[0]}-{task.normals[1]} needs {_SHORTEST_NORMALS} years of the "
            f"record, which runs from {first} to {last}. Choose another."
        )
    if task.product.is_spi:
        if "precip" not in variables:
            raise InputError(f"{task.product.name} needs precip, but the input has {_listed(variables)}.")
        variables = {task.product.name}
    for unknown in task.thresholds.keys() - variables:
        raise InputError(f"There is a threshold for {unknown!r}, but the variables are {_listed(variables)}.")


def check_engine(engine: str, master: str | None) -> None:
    if engine not in ("local", "spark"):
        raise InputError(f"There is no engine {engine!r}. Choose local or spark.")
    if master and engine != "spark":
        raise InputError("--master names a Spark cluster. Add --engine spark.")


def _listed(variables: set[str]) -> str:
    return ", ".join(sorted(variables))


def normals_years(normals: str | tuple[int, int]) -> tuple[int, int]:
    text = normals if isinstance(normals, str) else "{}-{}".format(*normals)
    match = re.fullmatch(r"\s*(\d{4})\s*[-–/:]\s*(\d{4})\s*", text)
    if not match or int(match[2]) - int(match[1]) < _SHORTEST_NORMALS - 1:
        raise InputError(f"The normals period is {text!r}. Give ten years or more, such as 1991-2020.")
    return int(match[1]), int(match[2])
