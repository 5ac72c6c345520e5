"""Checks of a model's settings."""

from dataclasses import fields
from numbers import Integral, Real
from types import NoneType
from typing import Any, get_args

from stationcast.core.errors import InputError


def within(model: Any, low: float, high: float, *names: str) -> None:
    """Stop unless these settings lie in a range. They must be whole if `low` is an int.

    A setting that is declared as optional may be None, and a tuple is checked item by item.
    """
    kind, noun = (Integral, "a whole number") if isinstance(low, int) else (Real, "a number")
    declared = {field.name: get_args(field.type) for field in fields(model)}
    for name in names:
        value = getattr(model, name)
        if value is None and NoneType in declared[name]:
            continue
        for number in value if ... in declared[name] else [value]:
            if not isinstance(number, kind) or not low <= number <= high:  # type: ignore[operator]
                raise InputError(f"{name} cannot be {number!r}. Give {noun} from {low:g} to {high:g}.")
