"""The options that several commands share, each declared once."""

import functools
import inspect
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any, TypeAlias

from typer import Argument, Option

from stationcast.core.errors import InputError

Command: TypeAlias = Callable[..., None]
Files = Annotated[list[str], Argument(metavar="FILE", help="Station files, folders, archives or a store.")]
FilesOrNone = Annotated[
    list[str] | None, Argument(metavar="FILE", help="Station files, folders, archives or a store.")
]
Example = Annotated[bool, Option("--example", help="Use NOAA's record for Clemson, South Carolina.")]


def _option(kind: Any, flag: str, metavar: str, text: str, **limits: Any) -> Any:
    return Annotated[kind | None, Option(flag, metavar=metavar, help=text, show_default=False, **limits)]


# By the keyword that the Python functions have for each.
HORIZON = {"horizon": _option(int, "--horizon", "N", "Periods ahead. [default: 6 months or 14 days]")}
MODEL = {
    "model": _option(str, "--model", "NAME", "From `stationcast models`, or module:name. [default: auto]")
}
SETTINGS = {
    "settings": _option(list[str], "--set", "KEY=VALUE", "Change a model's setting. Repeatable."),
    "window": _option(str, "--window", "N|auto", "A network's input length; auto takes the wavelet peak."),
    "seed": _option(int, "--seed", "N", "Seed for the models that use one.", min=0),
}
LOAD = {"load": _option(Path, "--load", "FILE", "A model saved by `stationcast fit`.")}
PREDICTORS = {
    "predictors": _option(
        list[str], "--predictors", "FILE", "Climate indices, other series or dynamical forecasts. Repeatable."
    ),
    "predictor_delay": _option(
        int, "--predictor-delay", "MONTHS", "Until it is published. [default: 1 for an index, else 0]", min=0
    ),
}
NORMALS = {"normals": _option(str, "--normals", "YYYY-YYYY", "[default: the latest complete WMO 30 years]")}
PRODUCT = {
    "product": _option(str, "--product", "NAME", "periods, seasons, years, spi3 or spi6. [default: periods]"),
    **NORMALS,
    "thresholds": _option(
        list[str], "--threshold", "VARIABLE=VALUE", "Add the chance of passing a value. Repeatable."
    ),
}
JOBS = {"jobs": _option(int, "--jobs", "N", "Cores to use. [default: all]", min=1)}
ENGINE = {
    **JOBS,
    "engine": _option(str, "--engine", "local|spark", "[default: local]"),
    "master": _option(str, "--master", "URL", "A Spark master. [default: local cores]"),
}
READING = {
    "freq": _option(str, "--freq", "monthly|daily", "The step to work at."),
    "variables": _option(str, "--variables", "A,B", "Only these variables, such as tmean,precip."),
    "variable": _option(str, "--variable", "NAME", "What a table with no such label holds."),
    "units": _option(list[str], "--units", "UNITS", "metric, us, tenths, or units such as degF,precip=inch."),
    "station": _option(str, "--station", "NAME", "The station of files that name none."),
    "columns": _option(list[str], "--column", "ROLE=HEADING", "What a column holds, such as time=Datum."),
    "sheet": _option(str, "--sheet", "NAME", "Only this sheet of a workbook."),
    "missing": _option(list[str], "--missing", "CODE", "One more text or number that means missing."),
    "date_order": _option(str, "--date-order", "dmy|mdy|ymd", "How to read a date such as 01/02/03."),
    "decimal": _option(str, "--decimal", "point|comma", "How to read a number such as 1,234."),
    "timezone": _option(str, "--timezone", "ZONE", "The station's clock, such as Europe/Berlin."),
    "day_start": _option(int, "--day-start", "HOUR", "When a day of sub-daily readings begins. [default: 0]"),
    "duplicates": _option(str, "--duplicates", "first|last", "Which of two values for one time to keep."),
    "points": _option(list[str], "--point", "LAT,LON", "A point to take from a grid."),
}


def takes(*groups: dict[str, Any]) -> Callable[[Command], Command]:
    """Add these options to a command. Those that were given reach it as `given`, ready to pass on.

    So their defaults are those of the Python functions. An option that the command declares is left to it.
    """

    def decorate(command: Command) -> Command:
        signature = inspect.signature(command, eval_str=True)
        added = {
            name: inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
            for group in groups
            for name, kind in group.items()
            if name not in signature.parameters
        }
        shown = {**signature.parameters, **added}
        del shown["given"]

        @functools.wraps(command)
        def run(**arguments: Any) -> None:
            given = {name: value for name in added if (value := arguments.pop(name, None)) not in (None, [])}
            command(_keywords(given), **arguments)

        run.__signature__ = signature.replace(parameters=list(shown.values()))  # type: ignore[attr-defined]
        run.__annotations__ = {name: parameter.annotation for name, parameter in shown.items()}
        return run

    return decorate


def source(files: list[str] | None, example: bool) -> Any:
    """The files, or the example."""
    if bool(files) == example:
        raise InputError("Give either a station file or --example.")
    from stationcast.api import reading

    return reading.example() if example else files


def keep_inputs(files: Iterable[str] | None, given: dict[str, Any], *outputs: Path | None) -> None:
    """Stop now, before long work, if an output would replace a file that is read."""
    from stationcast.core.files import check_not_inputs
    from stationcast.readers import sources

    if existing := [output for output in outputs if output and output.exists()]:
        named = [*(files or ()), *given.get("predictors", ()), given.get("load")]
        paths = [Path(name).expanduser() for name in named if name]
        check_not_inputs(existing, (file for path in paths if path.exists() for file in sources.files(path)))


def _keywords(given: dict[str, Any]) -> dict[str, Any]:
    settings = _pairs("--set", given.pop("settings", ()))
    if "window" in given:
        settings["window"] = given.pop("window")
    thresholds = _pairs("--threshold", given.pop("thresholds", ()))
    try:
        numbers = {variable: float(value) for variable, value in thresholds.items()}
    except ValueError as error:
        raise InputError(
            f"--threshold: {error}. Write a variable and a number, such as precip=100."
        ) from None
    return given | {name: pairs for name, pairs in (("settings", settings), ("thresholds", numbers)) if pairs}


def _pairs(option: str, pairs: Iterable[str]) -> dict[str, str]:
    for pair in pairs:
        if "=" not in pair:
            raise InputError(f"{option} got {pair!r}. Write it as KEY=VALUE.")
    return {key.strip(): value.strip() for key, _, value in (pair.partition("=") for pair in pairs)}
