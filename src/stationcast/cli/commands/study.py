"""stationcast study"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from stationcast.cli.options import JOBS, READING, SETTINGS, takes
from stationcast.cli.text import lines, progress_bar, show_notes


@takes(SETTINGS, JOBS, READING)
def study(
    given: dict[str, Any],
    paper: Annotated[str, Argument(metavar="jinan|weifang|delhi", help="Whose protocol to run.")],
    files: Annotated[list[str], Argument(metavar="FILE", help="One station's files.")],
    output: Annotated[
        Path, Option("--output", "-o", file_okay=False, help="Folder for the tables, figures and page.")
    ],
    station: Annotated[
        str | None, Option(metavar="NAME", help="Which of several stations, or the name for one without.")
    ] = None,
    models: Annotated[
        str, Option(metavar="A,B", help="Only these of the paper's models, such as ANN,LSTM.")
    ] = "",
    add: Annotated[
        str, Option(metavar="A,B", help="More models: names from `stationcast models`, or module:name.")
    ] = "",
    seeds: Annotated[int, Option(help="Train each network this often, and show the spread.")] = 1,
    repeats: Annotated[int, Option(help="Runs that each network's time is averaged over.")] = 1,
    grid: Annotated[
        bool, Option("--grid", help="Add a grid search, chosen on the validation period.")
    ] = False,
    folds: Annotated[
        int | None, Option(help="Cross-validate with this many folds; 0 for none. [default: 5 for jinan]")
    ] = None,
    scheme: Annotated[
        str,
        Option(
            metavar="A,B", help="forward, blocked or random. [default: blocked for jinan, else all three]"
        ),
    ] = "",
    all_variables: Annotated[
        bool,
        Option(
            "--all-variables",
            help="Run the grid, the folds and the ANN comparisons on every variable, not just the first.",
        ),
    ] = False,
) -> None:
    """Run a paper's whole protocol on a station's record. An interrupted study resumes."""
    from stationcast.studies import running

    with progress_bar("Fitting") as progress:
        result = running.study(
            paper,
            files,
            output,
            station=station,
            models=models,
            add=add,
            seeds=seeds,
            repeats=repeats,
            grid=grid,
            folds=folds,
            scheme=scheme,
            all_variables=all_variables,
            progress=progress,
            **given,
        )
    show_notes(result.notes)
    shown = {"model": "", "r": ".3f", "rmse": ".2f", "mae": ".2f", "paper_rmse": ".2f", "verdict": ""}
    for heading, scores in result.headlines():
        print(f"\n{heading}", *lines(scores, shown), sep="\n")
    print(f"\nThe verdict compares squared errors with climatology's. Open {output / 'report.html'}")
