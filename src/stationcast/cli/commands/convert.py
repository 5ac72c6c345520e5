"""stationcast convert"""

from pathlib import Path
from typing import Annotated

import typer

from stationcast.cli.reading import reads_files, show_notes


@reads_files
def convert(
    files: Annotated[
        list[str], typer.Argument(metavar="FILE...", help="Station files, folders or archives.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="A .csv, .parquet or .nc file.")],
    reading: dict,
) -> None:
    """Write station files as one clean table: station, variable, time, value."""
    from stationcast.api.reading import read
    from stationcast.api.result import check_output

    check_output(output)
    observations = read(files, **reading)
    show_notes(observations.notes)
    observations.write(output)
