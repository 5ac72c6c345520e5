"""The options of every command that reads station files."""

import functools
import inspect
from collections.abc import Callable, Iterable
from typing import Annotated, Any

import typer


def _option(name: str, kind: Any, flag: str, metavar: str, text: str) -> inspect.Parameter:
    annotation = Annotated[kind | None, typer.Option(flag, metavar=metavar, help=text)]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


_OPTIONS = (
    _option("freq", str, "--freq", "monthly|daily", "The step to work at."),
    _option("variables", str, "--variables", "A,B", "Only these variables, such as tmean,precip."),
    _option("variable", str, "--variable", "NAME", "What a table with no such label holds."),
    _option("units", list[str], "--units", "UNITS", "metric, us, tenths, or units such as degF,precip=inch."),
    _option("station", str, "--station", "NAME", "The station of files that name none."),
    _option("columns", list[str], "--column", "ROLE=HEADING", "What a column holds, such as time=Datum."),
    _option("sheet", str, "--sheet", "NAME", "Only this sheet of a workbook."),
    _option("missing", list[str], "--missing", "CODE", "One more text or number that means missing."),
    _option("date_order", str, "--date-order", "dmy|mdy|ymd", "How to read a date such as 01/02/03."),
    _option("decimal", str, "--decimal", "point|comma", "How to read a number such as 1,234."),
    _option("timezone", str, "--timezone", "ZONE", "The station's clock, such as Europe/Berlin."),
    _option("day_start", int, "--day-start", "HOUR", "When a day of sub-daily readings begins. [default: 0]"),
    _option("duplicates", str, "--duplicates", "first|last", "Which of two values for one time to keep."),
    _option("points", list[str], "--point", "LAT,LON", "A point to take from a grid."),
)


def reads_files(command: Callable[..., None]) -> Callable[..., None]:
    """Add the reading options to a command. Those that were given reach it as `reading`, for `read`.

    An option that the command declares itself is left to it.
    """
    signature = inspect.signature(command, eval_str=True)
    own = [parameter for name, parameter in signature.parameters.items() if name != "reading"]
    added = [option for option in _OPTIONS if option.name not in signature.parameters]

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        given = {option.name: arguments.pop(option.name, None) for option in added}
        command(
            **arguments, reading={name: value for name, value in given.items() if value not in (None, [])}
        )

    run.__signature__ = signature.replace(parameters=own + added)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in own + added}
    return run


def show_notes(notes: Iterable[str]) -> None:
    """Print what was read and left out, on stderr."""
    for note in notes:
        typer.echo(note, err=True)
