"""stationcast analyze"""

from pathlib import Path
from typing import Annotated

import typer

from stationcast.cli import options
from stationcast.cli.reading import reads_files, show_notes


@reads_files
def analyze(
    files: Annotated[
        list[str], typer.Argument(metavar="FILE...", help="Station files, folders or archives.")
    ],
    output: Annotated[
        Path,
        typer.Option("--output", "-o", file_okay=False, help="A folder for the tables, figures and page."),
    ],
    reading: dict,
    normals: options.Normals = None,
    figures: Annotated[
        int, typer.Option(min=0, max=24, help="How many series the PNG and SVG figures show.")
    ] = 6,
    jobs: options.Jobs = None,
) -> None:
    """Describe the climate in station files: normals, trends, breaks, cycles and gaps."""
    from stationcast.api import analyzing
    from stationcast.core.parallel import limit_jobs

    found = analyzing.analyze(files, normals=normals, jobs=jobs, **reading)
    with limit_jobs(jobs):
        found.save(output, figures)
    show_notes(found.notes)
    typer.echo(f"Analysed {len(found.table)} series. Open {output / 'report.html'}")
