"""stationcast fit"""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from stationcast.cli import options
from stationcast.cli.options import JOBS, MODEL, PREDICTORS, READING, SETTINGS, takes
from stationcast.cli.text import show_notes
from stationcast.core.errors import InputError


@takes(MODEL, PREDICTORS, SETTINGS, JOBS, READING)
def fit(
    given: dict[str, Any],
    files: options.Files,
    output: Annotated[Path, Option("--output", "-o", help="The model file to write.")],
    horizon: Annotated[
        int | None, Option(help="The farthest lead. [default: 12 months or 30 days]", show_default=False)
    ] = None,
) -> None:
    """Train a model and save it, for `forecast --load`."""
    from stationcast.api import fitting
    from stationcast.core.calendar import label

    options.keep_inputs(files, given, output)
    if output.is_dir():
        raise InputError(
            f"{output} is a folder. Give -o the name of a file, such as {output / 'station.model'}."
        )
    result = fitting.fit(files, horizon=horizon, **given)
    result.save(output)
    show_notes(result.notes)
    first = result.fits[0]
    print(f"Saved {first.model}, trained through {label(first.trained_through, first.freq)}, to {output}.")
    for status, count in Counter(result.table["status"]).most_common():
        print(f"  {count} series: {status}")
