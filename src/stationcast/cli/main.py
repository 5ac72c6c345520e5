"""The `stationcast` command."""

import os
import sys
from io import TextIOWrapper
from typing import Annotated

import typer

from stationcast import __version__
from stationcast.cli.commands.analyze import analyze
from stationcast.cli.commands.backtest import backtest
from stationcast.cli.commands.convert import convert
from stationcast.cli.commands.fetch import fetch
from stationcast.cli.commands.fit import fit
from stationcast.cli.commands.forecast import forecast
from stationcast.cli.commands.models import models
from stationcast.cli.commands.serve import serve
from stationcast.cli.commands.stream import stream
from stationcast.cli.commands.study import study
from stationcast.cli.commands.tune import tune
from stationcast.core.errors import InputError

app = typer.Typer(
    help="From a weather station's file, or a live sensor feed, to a verified climate outlook.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"stationcast {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    pass


for _command in (forecast, backtest, models, fit, tune, analyze, study, convert, fetch, serve):
    app.command()(_command)
app.add_typer(stream, name="stream")


def main() -> None:
    # Runs hold BLAS to one thread anyway. Saying so before NumPy loads saves starting the others.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a console's code page may lack a station's letters
    try:
        app()
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
