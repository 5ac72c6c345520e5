"""stationcast tune"""

import re
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from stationcast.cli import options
from stationcast.cli.options import JOBS, MODEL, PREDICTORS, READING, SETTINGS, takes
from stationcast.cli.text import lines, progress_bar, show_notes
from stationcast.core.errors import InputError

_SCORES = {"rmse": ".3g", "crps": ".3g", "crps_skill": "z.1f", "verdict": ""}


@takes(MODEL, PREDICTORS, SETTINGS, JOBS, READING)
def tune(
    given: dict[str, Any],
    files: options.Files,
    grid: Annotated[
        list[str] | None,
        Option(
            metavar="KEY=A,B",
            help="Values of a setting to try, such as units=8,16 or 'order=[1,0,0],[1,0,1]'. Repeatable.",
        ),
    ] = None,
    folds: Annotated[int, Option(help="The number of folds.")] = 5,
    scheme: Annotated[
        str, Option(help="forward, or for the papers' networks the optimistic blocked or random.")
    ] = "forward",
    start: Annotated[str | None, Option(metavar="YYYY-MM", help="The first period scored.")] = None,
    horizon: Annotated[int, Option(help="The leads to score.")] = 1,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Write the table as .csv or .parquet.")
    ] = None,
) -> None:
    """Cross-validate a model or, with --grid, search its settings."""
    from stationcast.api import tuning

    if output and (output.suffix.lower() not in (".csv", ".parquet") or output.is_dir()):
        raise InputError(f"Cannot write {output}: name a file that ends with .csv or .parquet.")
    options.keep_inputs(files, given, output)
    with progress_bar("Fitting") as progress:
        given |= {"folds": folds, "scheme": scheme, "start": start, "horizon": horizon, "progress": progress}
        result = (
            tuning.grid_search(files, _grid(grid), **given) if grid else tuning.cross_validate(files, **given)
        )
    if output:
        result.write(output)
    show_notes(result.notes)
    if isinstance(result, tuning.GridSearch):
        ranks = {"model": "", "crps_skill": "z.1f", "crps_skill_sd": ".1f", "fallbacks": "", "scheme": ""}
        print(*lines(result.table, ranks), sep="\n")
        print("\nBest:", *(f"--set {key}={value}" for key, value in result.best.items()))
        print(f"\nOn later periods, from {result.test['first'].min()!s}, which played no part in the choice:")
        print(*lines(result.test, {"model": "", "variable": "", "lead": "", **_SCORES}), sep="\n")
    else:
        columns = dict.fromkeys(("variable", "scheme", "fold", "lead", "first", "last"), "")
        print(*lines(result.table, columns | _SCORES), sep="\n")
    print("\ncrps_skill is the percentage by which CRPS is smaller than climatology's.")


def _grid(pairs: list[str]) -> dict[str, list[str]]:
    """Commas separate the values, except inside brackets. A setting given twice gets the values of both."""
    grid: dict[str, list[str]] = {}
    for pair in pairs:
        key, _, text = pair.partition("=")
        values = re.findall(r"[\[(][^\])]*[\])]|[^,\s]+", text)
        if not values:
            raise InputError(f"--grid got {pair!r}. Write a setting and its values, such as units=8,16.")
        grid.setdefault(key.strip(), []).extend(value.strip("[]()").replace(" ", "") for value in values)
    return grid
