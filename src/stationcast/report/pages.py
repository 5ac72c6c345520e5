"""One HTML file that works offline, from sections of text, tables and charts. All text is escaped."""

import base64
import gzip
import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import Any, TypeAlias

import jinja2
import polars as pl

from stationcast import __version__
from stationcast.report import style

Block: TypeAlias = "str | Answer | Section | Folded | Row | Bullets | Facts | Table | Figure | Choice"
"""A plain string is a paragraph."""


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Folded:
    """A section that is closed on the screen until it is clicked, and open in print."""

    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Row:
    """Blocks side by side, as far as the screen is wide."""

    blocks: Sequence[Block]


@dataclass(frozen=True)
class Answer:
    """A sentence that stands out, under a small label and beside a stripe of colour."""

    text: str
    label: str = ""
    colour: str = style.PALE


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Facts:
    """Names with their values, such as settings."""

    values: Mapping[str, object]


@dataclass(frozen=True)
class Figure:
    """A chart of one panel takes the page's width. One of several keeps its size, or shrinks to fit."""

    chart: Any
    caption: str = ""


@dataclass(frozen=True)
class Cell:
    """Text that sorts by `value` and is set as a number, or leads to the `Choice` option named `link`."""

    text: str
    value: float | None = None
    link: str | None = None
    colour: str | None = None


@dataclass(frozen=True)
class Table:
    """`rows` are a frame, or mappings from heading to value. `formats` has format specs by heading.

    A `sortable` table can also be searched, and shows only its first rows until it is asked for more.
    """

    rows: pl.DataFrame | Sequence[Mapping[str, Any]]
    caption: str = ""
    formats: Mapping[str, str] = field(default_factory=dict)
    sortable: bool = False

    def cells(self) -> tuple[dict[str, bool], list[list[Cell]]]:
        """The headings, with whether each column holds numbers, and the rows."""
        rows = self.rows.to_dicts() if isinstance(self.rows, pl.DataFrame) else self.rows
        names = list(dict.fromkeys(name for row in rows for name in row))
        cells = [[cell(row.get(name), self.formats.get(name)) for name in names] for row in rows]
        return {name: any(row[i].value is not None for row in cells) for i, name in enumerate(names)}, cells


@dataclass(frozen=True)
class Choice:
    """One of many options at a time. The others are kept compressed until chosen, so thousands stay quick."""

    label: str
    options: Iterable[tuple[str, Sequence[Block]]]


@dataclass(frozen=True)
class Page:
    title: str
    blocks: Sequence[Block]
    subtitle: str = ""

    def fragment(self) -> str:
        """The content alone, for a page that already has `stylesheet()` and `script()`."""
        return str(_macros().article(self))

    def html(self, fragment: str | None = None) -> str:
        """The whole file, around a `fragment` made earlier. It may run only its script, and fetch nothing."""
        content = fragment or self.fragment()
        digest = base64.b64encode(hashlib.sha256(script().encode()).digest()).decode()
        return str(
            _macros().document(self.title, content, stylesheet(), script(), digest, __version__)
        ).strip()


def cell(value: Any, form: str | None = None) -> Cell:
    """Any value as a table shows it. A gap is a dash."""
    if isinstance(value, Cell):
        return value
    if value is None or value != value:
        return Cell("–")
    if isinstance(value, bool):
        return Cell("yes" if value else "no")
    if isinstance(value, float):
        return Cell(format(value, form or ("z.0f" if abs(value) >= 1000 else "z.4g")), value)
    return Cell(format(value, form or ""), value if isinstance(value, int) else None)


def stylesheet() -> str:
    return _asset("page.css").decode()


@cache
def script() -> str:
    """Vega, Vega-Lite, the theme, and the code that draws charts and sorts tables."""
    libraries = [gzip.decompress(_asset(f"vendor/{name}.min.js.gz")) for name in ("vega", "vega-lite")]
    theme = f"const CHART_THEME = {jinja2.utils.htmlsafe_json_dumps(style.THEME)};".encode()
    code = b"\n".join([*libraries, theme, _asset("page.js")]).decode()
    # Browsers hash a script with plain line ends, and would ask for the source maps that it names.
    return code.replace("\r\n", "\n").replace("//# sourceMappingURL=", "// ")


def _asset(name: str) -> bytes:
    return files("stationcast.report").joinpath("assets", *name.split("/")).read_bytes()


@cache
def _macros() -> Any:
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters |= {
        "kind": lambda block: type(block).__name__,
        "definition": style.definition,
        "packed": lambda text: base64.b64encode(gzip.compress(text.encode(), 3, mtime=0)).decode(),
    }
    return environment.from_string(_asset("page.html").decode()).module
