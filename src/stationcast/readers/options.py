"""What the user can say about the input."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from stationcast.core.errors import InputError
from stationcast.readers import clocks

_CHOICES = {
    "freq": ("monthly", "daily"),
    "date_order": ("dmy", "mdy", "ymd"),
    "decimal": ("point", "comma"),
    "duplicates": ("first", "last"),
}


@dataclass(frozen=True)
class Options:
    """The options of `stationcast.read`, which describes them."""

    freq: str | None = None
    variables: str | Sequence[str] | None = None
    variable: str | None = None
    units: str | Sequence[str] | Mapping[str, str] | None = None
    station: str | None = None
    columns: str | Sequence[str] | Mapping[str, str] | None = None
    sheet: str | None = None
    missing: str | Sequence[str | float] | None = None
    date_order: str | None = None
    decimal: str | None = None
    timezone: str | None = None
    day_start: int = 0
    duplicates: str | None = None
    points: str | Sequence[str | tuple[float, float]] | None = None

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in (None, *choices):
                option = "--" + name.replace("_", "-")
                raise InputError(f"{option} is {' or '.join(choices)}, not {getattr(self, name)!r}.")
        if self.day_start not in range(-23, 24):
            raise InputError(f"--day-start is an hour from -23 to 23, not {self.day_start!r}.")
        if self.timezone:
            clocks.check_zone(self.timezone)


def listed(given: object, separator: str | None = ",") -> list[str]:
    """An option given as text, a list or a mapping, as a list of texts. A mapping gives 'key=value'."""
    if isinstance(given, Mapping):
        return [f"{key}={value}" for key, value in given.items()]
    if given is None:
        return []
    items = map(str, given if isinstance(given, Iterable) and not isinstance(given, str) else [given])
    parts = [part for item in items for part in item.split(separator)] if separator else items
    return [part.strip() for part in parts if part.strip()]
