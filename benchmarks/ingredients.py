"""What each part of `auto` adds: the lead-1 skill that is lost without it.

python -m benchmarks.ingredients
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from benchmarks import accuracy, priors
from stationcast.models.auto import Auto
from stationcast.models.auto.memory import SIZE


def without_features(rows, features):
    """Holds those coefficients at zero."""
    rows["mixing"][:] = np.eye(SIZE)
    rows["coefficients"][:, features] = 0
    rows["pooled_precision"][:, features] = rows["own_precision"][:, features] = 30


REMOVED = {
    "the regression": lambda rows: without_features(rows, range(SIZE)),
    "learning the priors": lambda rows: rows.update(priors.starting_values("monthly")[0]),
    "shrinking the yearly cycle": lambda rows: rows["cycle_floor"].fill(10),
    "the trend": lambda rows: (
        rows["trend_precision"].fill(20),
        rows["trend"].fill(0),
        rows["trend_shared"].fill(0),
    ),
    "the seasonal spread": lambda rows: (rows["spread_floor"].fill(-30), rows["spread_gain"].fill(-30)),
    "skew and tails": lambda rows: (rows["shape_years"].fill(30), rows["shape"].fill(0)),
    "spread that follows the recent past": lambda rows: rows["widening"].fill(0),
    "neighbours": lambda rows: without_features(rows, range(5, 8)),
    "the station's other variables": lambda rows: without_features(rows, range(8, 12)),
    "seasonal persistence": lambda rows: without_features(rows, range(12, SIZE)),
}


@dataclass(frozen=True)
class Without(Auto):
    part: str = ""

    def priors(self, freq):
        rows = {name: values.copy() for name, values in super().priors(freq).items()}
        REMOVED[self.part](rows)
        return rows


def skill(model, panels):
    scorer = accuracy.SCORER["skill_by_series"]
    return pl.concat(scorer(panel, accuracy.hindcasts(panel, model)) for _, panel in panels)[
        "crps_skill"
    ].mean()


def main():
    sets = [list(accuracy.panels(**choice)) for choice in ({"earlier": True}, {"other": True}, {})]
    whole = np.array([skill(Auto(), panels) for panels in sets])
    print(f"{'':<40} earlier    other benchmark\n{'auto':<40}", *(f"{value:8.2f}" for value in whole))
    for part, model in [
        *((part, Without(part=part)) for part in REMOVED),
        ("all sharing", Auto(share=False)),
    ]:
        print(
            f"{part:<40}",
            *(f"{loss:+8.2f}" for loss in whole - [skill(model, panels) for panels in sets]),
            flush=True,
        )


if __name__ == "__main__":
    main()
