"""What the value columns of anyone's own table hold: variables, or one variable at many stations."""

import re
from collections import Counter
from dataclasses import dataclass

from stationcast.core.errors import AmbiguousInputError, InputError, NoTableError
from stationcast.core.variables import VARIABLES
from stationcast.readers import headings, units
from stationcast.readers.headings import Heading
from stationcast.readers.notes import Log
from stationcast.readers.options import Options, listed
from stationcast.readers.table.layout import Column, tidy
from stationcast.readers.table.sheets import Sheet

_TOTALS = {"total", "mean", "average", "avg", "annual", "ann", "sum", "summe", "合计", "平均"}
_MEAN = re.compile(r"(mean|avg|average|mittel|moyenne|media|平均)\W*(\(|$)", re.I)


@dataclass(frozen=True)
class Clues:
    """`names` are the sheet's and the file's."""

    sheet: Sheet
    names: list[str]
    options: Options
    log: Log

    def subject(self, columns: list[str] | None = None) -> Heading:
        """What unlabelled values are: as the user says, or else as their `columns`, title or name do."""
        clues = [" ".join(columns or ()), " ".join(dict.fromkeys(self.sheet.groups)), self.sheet.title]
        said = {clue: headings.variable(clue) or headings.mentioned(clue) for clue in clues + self.names}
        spelt = [found.unit for found in said.values() if found] + headings.spelt_units(self.sheet.title)
        clue = next(filter(said.get, said), None)
        if self.options.variable:
            name = headings.canonical(self.options.variable)
        elif clue and (found := said[clue]):
            name = found.variable
            self.log.notes.append(f"Unlabelled values were read as {name}, from {clue.strip()[:60]!r}.")
        else:
            remedy = "Say what they are with --variable, such as --variable precip."
            if columns and not any(headings.role(text) for text in columns) and all(columns):
                remedy += f" If {few(columns)} are variables and not stations, list them with --variables."
            message = f"nothing says which variable the values are. {remedy}"
            raise AmbiguousInputError(message, "variable", tuple(VARIABLES))
        return Heading(name, next((unit for unit in spelt if unit and units.parse(unit, name)), ""))


def value_columns(numeric: list[int], roles: dict[str, int], clues: Clues) -> list[Column]:
    """What each of the `numeric` columns holds. Row numbers and totals are left out."""
    sheet, options = clues.sheet, clues.options
    header = {index: tidy(sheet.header[index]) for index in numeric}
    header = {index: text for index, text in header.items() if sheet.columns[index].count()} or header
    header = {index: text for index, text in header.items() if text} or header
    if not header:
        raise NoTableError(
            f"none of the columns {few(sheet.header)} holds numbers. Name one with --column value=HEADING."
        )
    if "variable" in roles:
        if len(header) > 1 and "station" in roles:
            raise _choose("value", list(header.values()), "could all be the values")
        wide = len(header) > 1
        return [Column(i, "", headings.bracketed(text), _place(text) * wide) for i, text in header.items()]
    known = {index: said for index, text in header.items() if (said := headings.variable(text))}
    # Among many stations, one may happen to be called Sol or T.
    crowd = options.variable and "station" not in roles and len(header) - len(known) > max(len(known), 2)
    if known and not crowd:
        return _variables(header, known, clues)
    if "station" not in roles and (columns := _stations_and_variables(header)):
        return columns

    plain = [index for index, text in header.items() if not text or headings.role(text) == "value"]
    plain = [i for i in plain if len(header[i]) != 1 or len(header) == 1 or "station" in roles]  # X, Y and Z
    if len(plain) > 1:
        raise InputError("its columns have no names. Add a header, or pass --column tmean=2 and so on.")
    if plain or (len(header) == 1 and options.variable and ("station" in roles or options.station)):
        index = (plain or list(header))[0]
        said = clues.subject([header[index]])
        return [Column(index, said.variable, headings.bracketed(header[index]) or said.unit)]
    if "station" in roles or _are_quantities(list(header.values()), options):
        return [Column(index, text) for index, text in header.items()]
    header = {i: text for i, text in header.items() if headings.key(_place(text)) not in _TOTALS} or header
    said = clues.subject(list(header.values()))
    return [
        Column(index, said.variable, headings.bracketed(text) or said.unit, _place(text))
        for index, text in header.items()
    ]


def few(texts: list[str]) -> str:
    return ", ".join(repr(text[:40]) for text in texts[:8]) + (" and more" if len(texts) > 8 else "")


def _are_quantities(texts: list[str], options: Options) -> bool:
    """Whether headings that we do not know name variables, such as flow and soil_moisture, not stations."""
    if {headings.key(name) for name in listed(options.variables)} & set(map(headings.key, texts)):
        return True
    if options.variable:
        return False
    spelt = {tuple(re.findall(r"[(\[](.*?)[)\]]", text[:200])) for text in texts}
    if spelt != {()} and len(texts) == 1:
        return not headings.bracketed(texts[0])
    ours = any(map(headings.mentioned, texts)) and len(texts) > 1
    return (
        len(texts) < 6 and not ours and all(re.fullmatch(r"[a-z][a-z_ ]*[a-z]|co2", text) for text in texts)
    )


def _stations_and_variables(header: dict[int, str]) -> list[Column]:
    """Headings that each name both, if there are several stations and all have the same variables."""
    found = {index: both for index, text in header.items() if (both := headings.with_station(text))}
    pairs = {(station, said.variable) for station, said in found.values()}
    stations, variables = ({pair[side] for pair in pairs} for side in (0, 1))
    if len(stations) < 2 or not len(header) == len(pairs) == len(stations) * len(variables):
        return []
    return [Column(index, said.variable, said.unit, station) for index, (station, said) in found.items()]


def _place(heading: str) -> str:
    """A station's name, without the unit after it."""
    return re.sub(r"\s*[(\[][^()\[\]]*[)\]]$", "", heading) if headings.bracketed(heading) else heading


def _choose(role: str, texts: list[str], cause: str) -> AmbiguousInputError:
    message = f"{few(texts)} {cause}. Choose with --column {role}=HEADING, for each column that you want."
    return AmbiguousInputError(message, "columns", tuple(f"{role}={text}" for text in texts))


def _variables(header: dict[int, str], known: dict[int, Heading], clues: Clues) -> list[Column]:
    sheet, options = clues.sheet, clues.options
    if {"tmin", "tmax"} <= {said.variable for said in known.values()}:
        means = [index for index, text in header.items() if _MEAN.match(text)]
        known |= {index: Heading("tmean", headings.bracketed(header[index])) for index in means}
    wanted, keys = set(map(headings.key, listed(options.variables))), set(map(headings.key, header.values()))
    for index, key in [(index, headings.key(text)) for index, text in header.items() if index not in known]:
        if (wanted and key not in wanted) or (key.startswith("q") and key[1:] in keys):  # QRR is RR's quality
            del header[index]
    twice = [name for name, count in Counter(said.variable for said in known.values()).items() if count > 1]
    groups = dict(enumerate(sheet.groups))
    if twice and len({(groups.get(index), said.variable) for index, said in known.items()}) == len(known):
        said = {index: known.get(index, Heading(text)) for index, text in header.items()}
        return [Column(index, one.variable, one.unit, groups[index]) for index, one in said.items()]
    for name in twice:
        rivals = [index for index, said in known.items() if said.variable == name]
        found = {index: units.parse(known[index].unit, name) for index in rivals}
        if None in found.values() or len(set(found.values())) < len(rivals):
            raise _choose(name, [header[index] for index in rivals], f"all hold {name}")
        # The same readings in two units: ours are kept.
        rivals.sort(key=lambda index: found[index] != units.Unit(1))
        header = {index: text for index, text in header.items() if index not in rivals[1:]}
    if options.variable and len(header) == 1:  # a column called 'temperature' may hold the maximum
        index = next(iter(header))
        name = headings.canonical(options.variable)
        if known[index].variable == "tmean" and name.startswith(("tmin", "tmax")):
            return [Column(index, name, known[index].unit)]
    columns = [Column(index, *known.get(index, Heading(text))) for index, text in header.items()]
    # A unit in the title holds for the columns that it fits.
    spelt = headings.spelt_units(sheet.title)
    return [
        one._replace(unit=one.unit or next((unit for unit in spelt if units.parse(unit, one.variable)), ""))
        for one in columns
    ]
