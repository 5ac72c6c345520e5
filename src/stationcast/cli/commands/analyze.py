"""stationcast analyze"""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from stationcast.cli import options
from stationcast.cli.options import JOBS, NORMALS, READING, takes
from stationcast.cli.text import show_notes


@takes(NORMALS, JOBS, READING)
def analyze(
    given: dict[str, Any],
    files: options.Files,
    output: Annotated[
        Path, Option("--output", "-o", file_okay=False, help="A folder for the tables, figures and page.")
    ],
    figures: Annotated[int, Option(min=0, max=24, help="How many series the PNG and SVG figures show.")] = 6,
) -> None:
    """Describe the climate in station files: normals, trends, breaks, cycles and gaps."""
    from stationcast.api import analyzing
    from stationcast.core.parallel import limit_jobs

    with limit_jobs(given.get("jobs")):
        found = analyzing.analyze(files, **given)
        found.save(output, figures)
    show_notes(found.notes)
    print(f"Analysed {len(found.table)} series. Open {output / 'report.html'}")
