"""Options that several commands share."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from time import monotonic
from typing import Annotated, Any

from typer import Option

from stationcast.core.errors import InputError

Horizon = Annotated[
    int | None, Option(help="Periods ahead. [default: 6 months or 14 days]", show_default=False)
]
ModelName = Annotated[
    str | None,
    Option("--model", help="A name from `stationcast models`, or package.module:name. [default: auto]"),
]
Set = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a model's setting. Repeatable.")
]
Window = Annotated[str | None, Option(help="A network's input length, or 'auto' for the wavelet peak.")]
Load = Annotated[Path | None, Option(help="A model saved by `stationcast fit`.")]
Seed = Annotated[int | None, Option(min=0, help="Seed for the models that use one.")]
Jobs = Annotated[int | None, Option(min=1, help="Cores to use. [default: all]")]
PredictorFiles = Annotated[
    list[str] | None,
    Option(
        "--predictors",
        metavar="FILE",
        help="Climate indices, other series or dynamical forecasts. Repeatable.",
    ),
]
PredictorDelay = Annotated[
    int | None,
    Option(min=0, help="Months until a predictor is published. [default: 1 for known indices, else 0]"),
]
ProductName = Annotated[str, Option("--product", help="periods, seasons, years, spi3 or spi6.")]
Normals = Annotated[
    str | None, Option(metavar="YYYY-YYYY", help="[default: the latest complete WMO 30 years]")
]
Thresholds = Annotated[
    list[str] | None,
    Option("--threshold", metavar="VARIABLE=VALUE", help="Add the chance of passing a value. Repeatable."),
]
Engine = Annotated[str, Option(help="local or spark.")]
Master = Annotated[str | None, Option(metavar="URL", help="A Spark master. [default: local cores]")]


def settings(pairs: list[str] | None, window: str | None = None) -> dict[str, Any]:
    """`--set` and `--window` as the `settings` of the Python functions."""
    return _pairs("--set", pairs) | ({"window": window} if window else {})


def thresholds(pairs: list[str] | None) -> dict[str, float]:
    try:
        return {variable: float(value) for variable, value in _pairs("--threshold", pairs).items()}
    except ValueError as error:
        raise InputError(
            f"--threshold got {pairs}. Write a variable and a number, such as precip=100."
        ) from error


def keep_inputs(inputs: Iterable[str | Path | None], *outputs: Path | None) -> None:
    """Stop before an output would replace one of the inputs."""
    read = {Path(given).resolve() for given in inputs if given}
    for output in outputs:
        if output and output.resolve() in read:
            raise InputError(f"{output} is an input, and would be overwritten. Give the output another name.")


def _pairs(option: str, pairs: list[str] | None) -> dict[str, str]:
    for pair in pairs or ():
        if "=" not in pair:
            raise InputError(f"{option} got {pair!r}. Write it as KEY=VALUE.")
    return {key.strip(): value.strip() for key, _, value in (pair.partition("=") for pair in pairs or ())}


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], None]]:
    """A callback for `progress=`. The bar appears on a terminal once a run has taken a second."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import Progress

    bar, began = Progress(console=Console(stderr=True), transient=True), monotonic()
    task = bar.add_task(title)

    def advance(done: int, total: int) -> None:
        bar.update(task, completed=done, total=total)
        if monotonic() - began > 1:
            bar.start()

    try:
        yield advance
    finally:
        bar.stop()
