"""stationcast forecast"""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from stationcast.cli import options
from stationcast.cli.options import (
    ENGINE,
    HORIZON,
    LOAD,
    MODEL,
    PREDICTORS,
    PRODUCT,
    READING,
    SETTINGS,
    takes,
)
from stationcast.cli.text import progress_bar, show_notes


@takes(HORIZON, MODEL, PRODUCT, PREDICTORS, SETTINGS, LOAD, ENGINE, READING)
def forecast(
    given: dict[str, Any],
    files: options.FilesOrNone = None,
    example: options.Example = False,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Write the table: .csv, .parquet or .nc.")
    ] = None,
    report: Annotated[Path | None, Option(help="Write a report: one HTML file.")] = None,
    verify: Annotated[bool, Option(help="Score the method on past-only hindcasts.")] = True,
) -> None:
    """Print an outlook, with the skill that the method has shown."""
    from stationcast.api import forecasting
    from stationcast.api.result import check_output
    from stationcast.cli import results

    source = options.source(files, example)
    if output:
        check_output(output)
    options.keep_inputs(files, given, output, report)
    with progress_bar("Verifying") as progress:
        result = forecasting.forecast(source, verify=verify, progress=progress, **given)
    if report:
        result.report(report)
    if output:
        result.write(output)
    show_notes(result.notes)
    print(*results.outlook(result), sep="\n")
