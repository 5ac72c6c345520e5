import numpy as np
import pytest

import stationcast
from stationcast.testing import check_model
from tests.records import ar1, record, season


@pytest.mark.parametrize("freq", ["monthly", "daily"])
@pytest.mark.parametrize("name", ["auto", "climatology", "trend", "persistence", "seasonal-naive"])
def test_passes_the_kit(name, freq):
    check_model(name, freq)


def outlook(values, model, **options):
    return stationcast.forecast(record(values), model=model, verify=False, **options).table


def test_climatology_is_the_last_thirty_years():
    values = np.r_[np.full(120, 9.0), ar1(360, 0)]
    january = values[120::12]
    row = outlook(values, "climatology").row(0, named=True)
    assert row["mean"] == pytest.approx(january.mean())
    assert [row["q05"], row["q95"]] == pytest.approx(np.quantile(january, [0.05, 0.95]))


def test_trend_extends_a_planted_line():
    line = season(372) + np.arange(372) / 120
    table = outlook(line[:360] + 0.01 * ar1(360), "trend", horizon=12)
    assert table["mean"].to_numpy() == pytest.approx(line[360:], abs=0.02)


def test_persistence_damps_the_last_anomaly_and_widens():
    anomalies = ar1(360, 0.7)
    anomalies[-1] = 3
    table = outlook(season(360) + anomalies, "persistence", horizon=12)
    kept = table["mean"].to_numpy() - season(12)
    assert kept[0] == pytest.approx(2.1, abs=0.4)
    assert kept[-1] == pytest.approx(0, abs=0.4)
    width = table["q90"] - table["q10"]
    assert width[0] < 0.85 * width[-1]


def test_seasonal_naive_repeats_last_year_or_the_one_before():
    values = season(120) + ar1(120)
    values[-11] = np.nan
    table = outlook(values, "seasonal-naive", horizon=2)
    assert table["q50"].to_numpy() == pytest.approx(values[[-12, -23]])
