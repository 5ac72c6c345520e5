"""stationcast fit"""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from stationcast.cli import options
from stationcast.cli.reading import reads_files, show_notes
from stationcast.core.errors import InputError


@reads_files
def fit(
    reading: dict[str, Any],
    files: Annotated[list[str], Argument(metavar="FILE...", help="Station files, folders or a store.")],
    output: Annotated[Path, Option("--output", "-o", help="The model file to write.")],
    model: options.ModelName = None,
    horizon: Annotated[
        int | None, Option(help="The farthest lead. [default: 12 months or 30 days]", show_default=False)
    ] = None,
    predictors: options.PredictorFiles = None,
    predictor_delay: options.PredictorDelay = None,
    changes: options.Set = None,
    window: options.Window = None,
    seed: options.Seed = None,
    jobs: options.Jobs = None,
) -> None:
    """Train a model and save it, for `forecast --load`."""
    from stationcast.api import fitting
    from stationcast.core.calendar import label

    options.keep_inputs([*files, *(predictors or ())], output)
    if output.is_dir():
        raise InputError(
            f"{output} is a folder. Give -o the name of a file, such as {output / 'station.model'}."
        )
    result = fitting.fit(
        files,
        model=model or "auto",
        settings=options.settings(changes, window),
        horizon=horizon,
        predictors=predictors,
        predictor_delay=predictor_delay,
        seed=seed,
        jobs=jobs,
        **reading,
    )
    result.save(output)
    show_notes(result.notes)
    first = result.fits[0]
    print(f"Saved {first.model}, trained through {label(first.trained_through, first.freq)}, to {output}.")
    for status, count in Counter(result.table["status"]).most_common():
        print(f"  {count} series: {status}")
