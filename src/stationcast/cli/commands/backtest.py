"""stationcast backtest"""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from stationcast.cli import options
from stationcast.cli.options import ENGINE, HORIZON, LOAD, PREDICTORS, PRODUCT, READING, SETTINGS, takes
from stationcast.cli.text import progress_bar, show_notes


@takes(HORIZON, PRODUCT, PREDICTORS, SETTINGS, LOAD, ENGINE, READING)
def backtest(
    given: dict[str, Any],
    files: options.Files,
    output: Annotated[
        Path, Option("--output", "-o", file_okay=False, help="Folder for hindcasts, scores and the report.")
    ],
    models: Annotated[str, Option("--models", "--model", metavar="A,B", help="[default: auto]")] = "",
    start: Annotated[str | None, Option(metavar="YYYY-MM", help="The first period forecast.")] = None,
    end: Annotated[str | None, Option(metavar="YYYY-MM", help="The last period forecast at lead 1.")] = None,
    every: Annotated[int, Option(min=1, help="Periods between origins.")] = 1,
    refit_every: Annotated[
        int | None, Option(min=1, help="Periods between fits. [default: a year, or more for slow models]")
    ] = None,
) -> None:
    """Compare models on past-only hindcasts from rolling origins."""
    from stationcast.api import backtesting
    from stationcast.cli import results

    plan: dict[str, Any] = {"start": start, "end": end, "every": every, "refit_every": refit_every}
    with progress_bar("Hindcasting") as progress:
        result = backtesting.backtest(files, models=models, progress=progress, **plan, **given)
    result.save(output)
    show_notes(result.notes)
    print(*results.backtest(result), sep="\n")
    print(f"Hindcasts, scores and report.html are in {output}.")
