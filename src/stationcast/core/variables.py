"""The one table of variables: units, bounds, aggregation and other names."""

from dataclasses import dataclass
from math import inf
from typing import Literal


@dataclass(frozen=True)
class Variable:
    """`bounds` hold for every forecast. A reading outside `plausible` (for one day) cannot be real.

    `aliases` are headings without case, accents or spaces. Words such as mean, maximum and daily may stand
    around one, so 'temperatura' also covers 'Temperatura máxima diaria'.
    """

    name: str
    title: str
    units: str = ""
    aggregation: Literal["mean", "sum", "min", "max"] = "mean"
    bounds: tuple[float, float] = (-inf, inf)
    plausible: tuple[float, float] = (-inf, inf)
    words: tuple[str, str] = ("lower", "higher")
    aliases: tuple[str, ...] = ()
    standard_name: str = ""


def _names(*lines: str) -> tuple[str, ...]:
    return tuple(" ".join(lines).split())


def _temperature(name: str, title: str, aggregation: Literal["mean", "min", "max"], aliases: str) -> Variable:
    return Variable(
        name,
        title,
        "degC",
        aggregation,
        plausible=(-90, 60),
        words=("colder", "warmer"),
        aliases=_names(aliases),
        standard_name="air_temperature",
    )


VARIABLES = {
    variable.name: variable
    for variable in (
        _temperature(
            "tmean",
            "Mean temperature",
            "mean",
            "temperature temp t tavg tave tas t2m tg tm tmed tmoy temperatur temperatura lufttemperatur "
            "气温 温度",
        ),
        _temperature(
            "tmin", "Minimum temperature", "mean", "tasmin tn min minimum low lo minima tiefstwert 最低"
        ),
        _temperature(
            "tmax", "Maximum temperature", "mean", "tasmax tx max maximum high hi maxima hochstwert 最高"
        ),
        _temperature("tmin_extreme", "Lowest temperature", "min", "emnt tnn"),
        _temperature("tmax_extreme", "Highest temperature", "max", "emxt txx"),
        Variable(
            "precip",
            "Precipitation",
            "mm",
            "sum",
            bounds=(0, inf),
            plausible=(0, 2000),
            words=("drier", "wetter"),
            aliases=_names(
                "precipitation precipitations prcp prec ppt pcp pr rr rf rain rainfall",
                "niederschlag niederschlags regen pluie pluies pluviometrie",
                "precipitacion precipitaciones lluvia precipitacao chuva 降水 降水量 降雨 降雨量 雨量",
            ),
            standard_name="lwe_thickness_of_precipitation_amount",
        ),
        Variable(
            "rh",
            "Relative humidity",
            "%",
            bounds=(0, 100),
            plausible=(0, 100),
            words=("less humid", "more humid"),
            aliases=_names(
                "humidity hum hurs rhum relhum feuchte feuchtigkeit luftfeuchte luftfeuchtigkeit",
                "hr ur humidite humedad umidade humidade 湿度",
            ),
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
            aliases=_names(
                "sun tsun ssd sund insolation sonne sonnenschein ensoleillement insolacion sol insolacao 日照"
            ),
            standard_name="duration_of_sunshine",
        ),
        Variable(
            "wind",
            "Wind speed",
            "m/s",
            bounds=(0, inf),
            plausible=(0, 115),
            words=("calmer", "windier"),
            aliases=_names("wspd ws wv awnd sfcwind vent viento vento 风速"),
            standard_name="wind_speed",
        ),
        Variable(
            "pressure",
            "Pressure",
            "hPa",
            bounds=(0, inf),
            plausible=(300, 1090),
            aliases=_names("pres press slp mslp psl druck luftdruck pression presion pressao 气压"),
            standard_name="air_pressure",
        ),
    )
}


def describe(name: str) -> Variable:
    """The table's entry. Any other numeric column is an unbounded mean without units.

    The bounds of a total are for one day, and grow with the days of the period.
    """
    return VARIABLES.get(name) or Variable(name, name)
