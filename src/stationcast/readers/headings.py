"""What a column's heading says: a role such as the year, or a variable and its unit."""

import re
import unicodedata
from functools import cache, lru_cache
from typing import NamedTuple

from stationcast.core.variables import VARIABLES
from stationcast.readers import units

_ROLES = {
    "time": "date datetime timestamp dates ds dt yearmonth monthyear yyyymmdd yyyymm dateandtime validtime "
    "observationdate obsdate recorddate datum zeitstempel messdatum fecha fechahora data datahora "
    "datamedicao dateheure 日期",
    "clock": "time zeit uhrzeit heure hora 时间 时刻",
    "year": "year yr yyyy jahr annee an ano anio 年 年份",
    "month": "month monthname mon mo mm mnth monat mois mes 月 月份",
    "day": "day dd dy dayofmonth tag jour dia 日",
    "doy": "doy dayofyear julianday",
    "hour": "hour hh stunde 时 小时",
    "minute": "minute minuto 分",
    "station": "station stn staid site uniqueid locationid gauge wmo wmoid estacion estacao poste numposte "
    "区站号 站号 站点 台站号",
    "name": "name stationname stationsname sitename nom nombre nome 站名 站点名称",
    "id": "id code codigo location city ort ville ciudad cidade 城市",
    "variable": "variable var element parameter param measure metric datatype parametre "
    "parametro variavel 要素",
    "value": "value values val y obs observation observed reading amount wert messwert valeur valor 值 数值",
    "unit": "unit units einheit unite unidad unidade 单位",
    "lat": "lat latitude latitudey latitud breite 纬度",
    "lon": "lon long lng longitude longitudex longitud lange 经度",
    "remark": "remark remarks note notes comment comments source status bemerkung bemerkungen remarque "
    "remarques observaciones observacoes 备注",
    "other": "index row rownames no nr sno slno srno serial elevation elev altitude alt height hohe week "
    "weekday quarter season 序号 海拔 海拔高度 观测场海拔高度",
}
_ROLE_OF = {name: role for role, names in _ROLES.items() for name in names.split()}
ROLES = (
    "time",
    "clock",
    "year",
    "month",
    "day",
    "doy",
    "hour",
    "minute",
    "station",
    "variable",
    "value",
    "unit",
)
"""The roles that --column can give."""

_MONTHS = (
    "january jan januar janner janvier janv enero ene janeiro 一月",
    "february feb februar fevrier fevr fev febrero fevereiro 二月",
    "march mar marz maerz mrz mars marzo marco 三月",
    "april apr avril avr abril abr 四月",
    "may mai mayo maio 五月",
    "june jun juni juin junio junho 六月",
    "july jul juli juillet juil julio julho 七月",
    "august aug aout agosto ago 八月",
    "september sep sept septembre septiembre setiembre setembro set 九月",
    "october oct oktober okt octobre octubre outubro out 十月",
    "november nov novembre noviembre novembro 十一月",
    "december dec dezember dez decembre diciembre dic dezembro 十二月",
)
MONTHS = {name: month for month, names in enumerate(_MONTHS, 1) for name in [*names.split(), f"{month}月"]}

# Words that may stand before or after a variable's name, also when glued to it.
_QUALIFIERS = {
    "max": "maximum maximale maxima maximo max high hochst 最高 最大",
    "min": "minimum minimale minima minimo min low tiefst 最低 最小",
    "extreme": "extreme extr absolute absolue absoluta absolutes abs 极端",
    "max extreme": "highest",
    "min extreme": "lowest",
    "mean": "mean average avg ave mittlere mittel moyenne moy media medio med promedio 平均 均",
    "": "total totale sum summe cumul amount accumulated acumulada daily monthly hourly tages monats "
    "monatlicher quotidienne mensuelle mensuelles diaria mensual mensal air aire relative relativa rel "
    "observed duration dauer duree hours horas stunden hohe menge speed geschwindigkeit vitesse velocidad "
    "velocidade sealevel atmospheric barometric atmosferica outdoor outside ambient 2m 10m "
    "horario horaria bulboseco drybulb 2020时 累计 相对 时数 本站 总 日 月",
}
_MEANING = {word: meaning for meaning, words in _QUALIFIERS.items() for word in words.split()}
_VARIABLE_OF = {
    alias: name
    for name, variable in VARIABLES.items()
    for alias in (name.replace("_", ""), *variable.aliases)
}
_SMALL_WORDS = {"of", "at", "de", "d", "du", "la", "l", "del", "do", "da", "der", "ar", "in", "en", "em"}
_BRACKETS = re.compile(r"[(\[{【]([^()\[\]{}【】]*)[)\]}】]")
_NOT_THE_WEATHER = {
    "anomaly",
    "anomalies",
    "days",
    "soil",
    "sea",
    "water",
    "dew",
    "dewpoint",
    "wet",
    "ground",
}
_NOT_THE_WEATHER |= {"grass", "apparent", "indoor", "inside", "direction", "gust", "normal", "forecast"}
_LONGEST = 100


class Heading(NamedTuple):
    variable: str
    unit: str = ""


def words(text: str) -> list[str]:
    """The words of a text, without case or accents."""
    plain = unicodedata.normalize("NFKD", text[:1000]).casefold()
    return re.findall(r"[^\W_]+", "".join(c for c in plain if not unicodedata.combining(c)))


def key(text: str) -> str:
    return "".join(words(text))


@lru_cache(4096)
def role(text: str) -> str | None:
    text = unicodedata.normalize("NFKC", text[:_LONGEST])
    name = key(_BRACKETS.sub("", text))
    if re.fullmatch(r"unnamed\d*", name) or re.search(r"(flags?|attributes|qc|quality|source)$", name):
        return "remark" if name == "source" else "other"
    if re.fullmatch(
        r"(rain)?(stations?|stn|site|gauge|gage|sensor|estacion|estacao)(id|no|nr|num|number|nummer|code)",
        name,
    ):
        return "station"
    return _ROLE_OF.get(name) or _ROLE_OF.get(re.sub(r"(utc|gmt|local|lst)$|^(utc|local)", "", name))


def month(text: str) -> int | None:
    return MONTHS.get(key(text))


def bracketed(text: str) -> str:
    """The unit in brackets in a heading or title, if there is one."""
    inside = _BRACKETS.findall(unicodedata.normalize("NFKC", text[:1000].replace("º", "°")))
    return next((part.strip() for part in reversed(inside) if units.is_unit(part)), "")


@lru_cache(4096)
def variable(text: str) -> Heading | None:
    """The variable, where the heading says nothing else: 'soil temperature' and 'rain days' are not ours."""
    if len(text) > _LONGEST:
        return None
    text = unicodedata.normalize("NFKC", text.replace("º", "°")).strip()
    inside = _BRACKETS.findall(text)
    if inside:
        bare = _BRACKETS.sub(" ", text)
        name = _named(" ".join([bare, *inside[:-1]]))
        if name and units.parse(inside[-1], name):
            return Heading(name, inside[-1].strip())
        if not name and key(bare) in ("p", "r", "n"):
            name = next((one for one in ("precip", "pressure") if units.parse(inside[-1], one)), None)
            return Heading(name, inside[-1].strip()) if name else None
        if qualified := _named(text):
            return Heading(qualified)
        # What is in the brackets may be a unit that we do not know, which is asked about later.
        return Heading(name, inside[-1].strip(" -")) if name else None
    for cut in re.finditer(r"[\s_,/-]+|(?=[°%])|(?<=[a-z])(?=[A-Z])", text):
        name, unit = _named(text[: cut.start()]), text[cut.end() :]
        # A trailing 1 numbers a sensor, and 'temp min' is not in minutes.
        if name and unit != "1" and units.parse(unit, name):
            return Heading(name, unit)
    name = _named(text)
    return Heading(name) if name else None


def with_station(text: str) -> tuple[str, Heading] | None:
    """A heading such as 'Oxford rain (mm)' or 'tmax_Oxford' as its station and its variable."""
    if len(text) > _LONGEST or _NOT_THE_WEATHER & set(words(text)):
        return None
    cuts = list(re.finditer(r"[\s_.:/-]+", text))
    sides = [(text[: cut.start()], text[cut.end() :]) for cut in cuts]
    found = ((place, variable(rest)) for place, rest in sides + [pair[::-1] for pair in reversed(sides)])
    return next(((place, said) for place, said in found if said and place and "(" not in place), None)


def mentioned(text: str) -> Heading | None:
    """The one variable that a title or file name speaks of, with the unit if that is given too."""
    tokens = words(re.sub(r"(?<=[a-z])(?=[A-Z0-9])", " ", text))
    if _NOT_THE_WEATHER & set(tokens) - ({"water"} if "rainfall" in tokens else set()):
        return None
    names = {
        name
        for token in tokens
        if (len(token) > 3 or not token.isascii()) and token not in _MEANING and (name := _named(token))
    } or {name for alias, name in _VARIABLE_OF.items() if not alias.isascii() and alias in text}
    if len(names) != 1:
        return None
    name = names.pop()
    if name == "tmean":
        meanings = " ".join(_MEANING.get(token, "") for token in tokens)
        name = _qualify(name, meanings + " max" * ("最高" in text) + " min" * ("最低" in text)) or ""
    unit = next((one for one in spelt_units(text) if units.parse(one, name)), "")
    return Heading(name, unit) if name else None


def spelt_units(text: str) -> list[str]:
    """The units that a title states beyond doubt. A bare 'in' or '(m)' may well mean something else."""
    names = r"(?:[°º]|\bdeg(?:rees)? ?)[CF]\b|℃|℉|\b(?:mm(?:/day)?|inch(?:es)?|fahrenheit|celsius)\b"
    return re.findall(rf"(?:0[.,]1 ?)?(?:{names})|(?<=\()(?:in|cm|F)(?=\))", text[:5000], re.I)


def canonical(text: str) -> str:
    """Our name for a variable that the user names, or the name as given."""
    found = variable(text)
    return found.variable if found else text


@cache
def _pattern() -> re.Pattern[str]:
    around = "|".join(sorted(_MEANING, key=len, reverse=True))
    names = "|".join(sorted(_VARIABLE_OF, key=len, reverse=True))
    return re.compile(f"((?:{around}){{0,5}}?)({names})((?:{around}){{0,5}})")


def _named(text: str) -> str | None:
    joined = "".join(word for word in words(text) if word not in _SMALL_WORDS)
    if joined in _VARIABLE_OF:
        return _VARIABLE_OF[joined]
    # The longest name wins, so that 'max temp' is a temperature with a qualifier, not the reverse.
    found = _pattern().fullmatch(joined)
    if not found:
        return None
    around = re.findall("|".join(sorted(_MEANING, key=len, reverse=True)), f"{found[1]} {found[3]}")
    return _qualify(_VARIABLE_OF[found[2]], " ".join(_MEANING[word] for word in around))


def _qualify(name: str, meanings: str) -> str | None:
    said = set(meanings.split()) | ({name[1:4]} if name[:4] in ("tmin", "tmax") else set())
    side = said & {"min", "max"}
    if not side:
        return None if "extreme" in said else name
    if len(side) > 1 or VARIABLES[name].units != "degC":
        return None
    return f"t{side.pop()}" + ("_extreme" if "extreme" in said or name.endswith("extreme") else "")
