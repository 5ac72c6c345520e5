import numpy as np
import polars as pl
import pytest

from stationcast.core.errors import InputError, installed
from stationcast.core.forecast import DECILES, quantiles
from stationcast.core.panel import Panel
from stationcast.models.chronos import Chronos
from tests.models.made import history, season

pytestmark = pytest.mark.skipif(not installed("chronos"), reason="needs the chronos extra")


def test_it_gives_the_benchmarks_hindcasts_and_passes_over_an_empty_series(shared):
    panel = Panel.from_table(pl.read_parquet(shared / "data/panels/uk.parquet"), "monthly")
    past = panel.history(panel.end - 120).take([2])
    station, variable = past.keys[0]
    peer = pl.read_parquet(shared / "bench/peers/uk.parquet").filter(
        pl.col("origin") == pl.col("origin").min(), model="chronos-2", station=station, variable=variable
    )
    both = history([past.values[0], past.values[0] * np.nan], start=past.start)
    found = Chronos().forecast(Chronos().fit(both), both, 3)
    deciles = quantiles(found.members[0], list(DECILES.values()))
    # A decile lies between two members, which rounds the corner at each of the network's quantiles.
    assert np.allclose(deciles, peer.sort("lead").select(*DECILES), atol=0.1)
    assert np.isnan(found.members[1]).all() and "needs" in found.status[1]


def test_a_folder_without_the_model_is_named(tmp_path):
    with pytest.raises(InputError, match="Could not load"):
        Chronos(str(tmp_path)).forecast({}, history(season(48)), 1)
