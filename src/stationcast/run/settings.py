"""Reading and changing a model's settings by name, through any models that it wraps."""

import json
from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar

from stationcast.core.errors import InputError

AnyModel = TypeVar("AnyModel")


def settings_of(model: Any) -> dict[str, Any]:
    """Every setting. Those of a wrapped model have dotted names, such as 'base.window'."""
    found: dict[str, Any] = {}
    for field in fields(model) if is_dataclass(model) else ():
        value = getattr(model, field.name)
        if is_dataclass(value):
            found |= {f"{field.name}.{name}": inner for name, inner in settings_of(value).items()}
        elif field.init:
            found[field.name] = value
    return found


def named(model: Any, setting: str) -> list[str]:
    """The full names of a setting, in the model and in those that it wraps."""
    return [name for name in settings_of(model) if name.rpartition(".")[2] == setting]


def configure(model: AnyModel, changes: Mapping[str, Any]) -> AnyModel:
    """A copy with other settings. Values may be text from a command line, such as '0.1' or '1,1,1'."""
    current = settings_of(model)
    for name in changes.keys() - current.keys():
        raise InputError(f"There is no setting {name!r}. This model has: {', '.join(current) or 'none'}.")
    return _replace(model, {name: _convert(name, value, current[name]) for name, value in changes.items()})


def _replace(model: Any, changes: Mapping[str, Any]) -> Any:
    own = {name: value for name, value in changes.items() if "." not in name}
    for part in {name.partition(".")[0] for name in changes.keys() - own.keys()}:
        inner = {name.partition(".")[2]: v for name, v in changes.items() if name.startswith(f"{part}.")}
        own[part] = _replace(getattr(model, part), inner)
    return replace(model, **own) if own else model


def _convert(name: str, value: Any, current: Any) -> Any:
    if isinstance(value, str) and not isinstance(current, str):
        value = _parse(value, several=isinstance(current, tuple))
    value = _frozen(value)
    if isinstance(current, bool):
        wanted, fits = "true or false", isinstance(value, bool)
    elif isinstance(current, int):
        wanted, fits = "a whole number", value is None or isinstance(value, int)
    elif isinstance(current, float):
        wanted, fits = "a number", value is None or isinstance(value, int | float)
    else:
        return value
    if not fits:
        raise InputError(f"The setting {name} must be {wanted}, not {value!r}.")
    return value


def _parse(text: str, several: bool = False) -> Any:
    try:
        value = json.loads(text.lower().replace("none", "null"))
    except ValueError:
        value = (
            [_parse(part.strip()) for part in text.strip("()").split(",") if part] if "," in text else text
        )
    if several and value is not None and not isinstance(value, list):
        return [value] if text else []
    return value


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
