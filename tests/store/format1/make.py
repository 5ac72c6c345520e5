"""Wrote the files beside it, for release 0.1.0. They stand for users' saved models: never write them again.

    python -m tests.store.format1.make

A later format gets a folder of its own.
"""

from pathlib import Path

import polars as pl

import stationcast
from stationcast.testing import sample_panel

FOLDER = Path(__file__).parent
SETTINGS = {
    "auto": None,
    "cnn-lstm-gru": {"units": 4, "filters": (4,), "seeds": 1, "epochs": 5, "patience": None},
    "jinan-cnn-lstm": {"units": 4, "filters": (4, 4), "epochs": 5},
}

if __name__ == "__main__":
    record = sample_panel(years=12).to_table().filter(station="b").with_columns(pl.col("value").round(1))
    record.write_csv(FOLDER / "record.csv")
    tables = []
    for name, settings in SETTINGS.items():
        path = FOLDER / f"{name}.model"
        stationcast.fit(record.filter(pl.col("time").dt.year() < 2001), model=name, settings=settings).save(
            path
        )
        tables.append(stationcast.forecast(record, load=path, horizon=3, verify=False).table)
    columns = "model", "variable", "lead", "mean", "q05", "q50", "q95", "status"
    pl.concat(tables).select(columns).write_csv(FOLDER / "expected.csv", float_precision=5)
