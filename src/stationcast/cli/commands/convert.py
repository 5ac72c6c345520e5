"""stationcast convert"""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from stationcast.cli import options
from stationcast.cli.options import READING, takes
from stationcast.cli.text import show_notes


@takes(READING)
def convert(
    given: dict[str, Any],
    files: options.Files,
    output: Annotated[Path, Option("--output", "-o", help="A .csv, .parquet or .nc file.")],
) -> None:
    """Write station files as one clean table: station, variable, time, value."""
    from stationcast.api.reading import read
    from stationcast.api.result import check_output

    check_output(output)
    options.keep_inputs(files, given, output)
    observations = read(files, **given)
    show_notes(observations.notes)
    observations.write(output)
