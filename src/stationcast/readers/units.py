"""Units, as headings and attributes spell them."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from stationcast.core.variables import describe


class Unit(NamedTuple):
    """Ours is (theirs + shift) * scale. A rate has the `seconds` for which it is given."""

    scale: float
    shift: float = 0
    seconds: int = 0


_SPELLINGS = {
    "degC": {
        "c celsius centigrade 摄氏度 度": Unit(1),
        "f fahrenheit": Unit(1 / 1.8, -32),
        "k kelvin": Unit(1, -273.15),
    },
    "mm": {
        "mm millimetre millimetres millimeter millimeters milimetros kg/m2 l/m2 毫米": Unit(1),
        "cm": Unit(10),
        "m": Unit(1000),
        'in inch inches "': Unit(25.4),
    },
    "%": {"% percent percentage pct": Unit(1), "1 fraction": Unit(100)},
    "hours": {
        "h hr hrs hour hours std stunden heures horas 小时": Unit(1),
        "min mins minute minutes": Unit(1 / 60),
        "s sec second seconds": Unit(1 / 3600),
    },
    "m/s": {
        "m/s ms mps m/sec 米/秒": Unit(1),
        "km/h kmh kph kmph km/hr": Unit(1 / 3.6),
        "mph mp/h mi/h": Unit(0.44704),
        "kn kt kts knot knots": Unit(1852 / 3600),
    },
    "hPa": {
        "hpa mb mbar millibar millibars 百帕": Unit(1),
        "pa": Unit(0.01),
        "kpa": Unit(10),
        "inhg in": Unit(33.8639),
        "mmhg": Unit(1.333224),
    },
}
_UNITS = {
    ours: {name: unit for names, unit in found.items() for name in names.split()}
    for ours, found in _SPELLINGS.items()
}
_RATES = {"s": 1, "h": 3600, "hr": 3600, "hour": 3600, "d": 86400, "day": 86400, "dia": 86400, "month": 0}

SYSTEMS = {
    "metric": {ours: ours for ours in _UNITS},
    "us": {"degC": "degF", "mm": "inch", "m/s": "mph"},
    "tenths": {ours: f"0.1 {ours}" for ours in ("degC", "mm", "hours", "m/s", "hPa")},
}
"""For each of our units, what stands in its place. Those left out are as ours."""

CHOICES = {
    "degC": ("degC", "degF", "K", "0.1degC"),
    "mm": ("mm", "inch", "0.1mm"),
    "%": ("%", "fraction", "0.1%"),
    "hours": ("hours", "minutes", "seconds", "0.1hours"),
    "m/s": ("m/s", "km/h", "mph", "knots", "0.1m/s"),
    "hPa": ("hPa", "Pa", "kPa", "inHg", "0.1hPa"),
}


@lru_cache(1024)
def parse(text: str, variable: str) -> Unit | None:
    """The unit that `text` names, if the variable can be measured in it."""
    ours = describe(variable)
    known = _UNITS.get(ours.units, {})
    text = unicodedata.normalize("NFKC", re.sub("[º˚]", "°", text)).casefold().replace("−", "-")
    text = re.sub(r"\*\*|\^", "", re.sub(r"\s+per\s+", "/", text))
    text = re.sub(r"[\s.]*(m|s|h|hr|d|day|month)-([12])", lambda m: f"/{m[1]}{m[2].strip('1')}", text)
    text = re.sub(r"\s|_|°|degrees?|deg|grados?|grad|graus?", "", text).removesuffix(".")
    parts = re.fullmatch(r"(0[.,]1|1/10|tenths(?:of)?|0[.,]01|hundredths(?:of)?)?(.*)", text)
    assert parts
    share = 1 if not parts[1] else 100 if parts[1].endswith("01") or parts[1].startswith("h") else 10
    name, seconds = parts[2], 0
    if not name and share > 1 and known:
        return Unit(1 / share)
    amount, _, per = name.rpartition("/")
    if ours.aggregation == "sum" and amount and per in _RATES:
        name, seconds = amount, _RATES[per]
    unit = known.get("c" if name == "oc" else name)
    return unit and Unit(unit.scale / share, unit.shift * share, seconds)


def is_unit(text: str) -> bool:
    """Whether any variable is measured in it."""
    return any(
        parse(text, variable) for variable in ("tmean", "precip", "rh", "sunshine", "wind", "pressure")
    )
