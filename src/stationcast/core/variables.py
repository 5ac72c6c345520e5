"""The one table of variables: units, bounds, aggregation and other names."""

from dataclasses import dataclass
from math import inf
from typing import Literal


@dataclass(frozen=True)
class Variable:
    """`bounds` hold for every forecast. A reading outside `plausible` (for one day) cannot be real."""

    name: str
    title: str
    units: str = ""
    aggregation: Literal["mean", "sum", "min", "max"] = "mean"
    bounds: tuple[float, float] = (-inf, inf)
    plausible: tuple[float, float] = (-inf, inf)
    words: tuple[str, str] = ("lower", "higher")
    aliases: tuple[str, ...] = ()
    standard_name: str = ""


def _temperature(name: str, title: str, aggregation: Literal["mean", "min", "max"], aliases: str) -> Variable:
    return Variable(
        name,
        title,
        "degC",
        aggregation,
        plausible=(-90, 60),
        words=("colder", "warmer"),
        aliases=tuple(aliases.split(",")),
        standard_name="air_temperature",
    )


VARIABLES = {
    variable.name: variable
    for variable in (
        _temperature("tmean", "Mean temperature", "mean", "tavg,meantemp,temperature,temp,tas"),
        _temperature("tmin", "Minimum temperature", "mean", "mintemp,tasmin"),
        _temperature("tmax", "Maximum temperature", "mean", "maxtemp,tasmax"),
        _temperature("tmin_extreme", "Lowest temperature", "min", "emnt"),
        _temperature("tmax_extreme", "Highest temperature", "max", "emxt"),
        Variable(
            "precip",
            "Precipitation",
            "mm",
            "sum",
            bounds=(0, inf),
            plausible=(0, 2000),
            words=("drier", "wetter"),
            aliases=("precipitation", "prcp", "rain", "rainfall", "pr"),
            standard_name="lwe_thickness_of_precipitation_amount",
        ),
        Variable(
            "rh",
            "Relative humidity",
            "%",
            bounds=(0, 100),
            plausible=(0, 100),
            words=("less humid", "more humid"),
            aliases=("humidity", "hurs"),
            standard_name="relative_humidity",
        ),
        Variable(
            "sunshine",
            "Sunshine",
            "hours",
            "sum",
            bounds=(0, 24),
            plausible=(0, 24),
            words=("duller", "sunnier"),
            aliases=("sun", "tsun"),
            standard_name="duration_of_sunshine",
        ),
        Variable(
            "wind",
            "Wind speed",
            "m/s",
            bounds=(0, inf),
            plausible=(0, 115),
            words=("calmer", "windier"),
            aliases=("wind_speed", "wspd"),
            standard_name="wind_speed",
        ),
        Variable(
            "pressure",
            "Pressure",
            "hPa",
            bounds=(0, inf),
            plausible=(300, 1090),
            aliases=("meanpressure", "pres"),
            standard_name="air_pressure",
        ),
    )
}


def describe(name: str) -> Variable:
    """The table's entry. Any other numeric column is an unbounded mean without units.

    The bounds of a total are for one day, and grow with the days of the period.
    """
    return VARIABLES.get(name) or Variable(name, name)
