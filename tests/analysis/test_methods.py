import numpy as np
import pytest
from scipy import stats

from stationcast.analysis import breaks, correlation, stationarity, trends, wavelet
from tests.models.made import red_noise, season

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def test_a_planted_trend_is_recovered_across_gaps():
    values = 0.03 * np.arange(60) + 0.3 * red_noise(0, 60)
    values[10:18] = np.nan
    found, seen = trends.trend(values), np.flatnonzero(~np.isnan(values))
    assert found.slope_low < 0.3 < found.slope_high and found.sen_low < 0.3 < found.sen_high
    assert max(found.p, found.mann_kendall_p) < 1e-4
    assert found.slope == pytest.approx(10 * stats.linregress(seen, values[seen]).slope)
    slopes = [(values[b] - values[a]) / (b - a) for a in seen for b in seen if b > a]
    assert found.sen_slope == pytest.approx(10 * np.median(slopes))


def test_without_memory_the_interval_is_the_textbook_one():
    values = np.arange(30) / 10 + (-1) ** np.arange(30)
    found, plain = trends.trend(values), stats.linregress(np.arange(30) / 10, values)
    assert (found.lag1, found.p) == (0, pytest.approx(plain.pvalue))
    assert found.slope_high - found.slope == pytest.approx(stats.t.ppf(0.975, 28) * plain.stderr)


@pytest.mark.parametrize("memory", [0, 0.5])
def test_false_alarms_of_the_trend_tests(memory):
    found = [trends.trend(row) for row in red_noise(memory, 800, 50)]
    assert 0.025 < np.mean([one.p < 0.05 for one in found]) < 0.08
    assert 0.025 < np.mean([one.mann_kendall_p < 0.05 for one in found]) < 0.08
    assert (np.mean([one.mann_kendall_p_plain < 0.05 for one in found]) > 0.15) == (memory > 0)


def test_a_planted_step_is_dated_beside_a_trend():
    values = 0.002 * np.arange(600) - 1.5 * (np.arange(600) >= 365) + 0.5 * red_noise(0.2, 600)
    values[100:140] = np.nan
    found = breaks.largest_break(values)
    assert found.month == pytest.approx(365, abs=2)
    assert found.shift == pytest.approx(-1.5, abs=0.25)
    assert found.p < 0.01


@pytest.mark.parametrize("memory", [0.3, 0.93])
def test_false_alarms_of_the_break_test_under_steady_warming(memory):
    p = np.array([breaks.largest_break(row).p for row in red_noise(memory, 800, 600) + 0.01 * np.arange(600)])
    assert 0.02 < np.mean(p < 0.05) < 0.08
    assert np.mean(p < 0.01) < 0.02


def test_neighbours_show_a_small_move_and_excuse_a_regional_shift():
    region = red_noise(0.3, 600) + 1.5 * (np.arange(600) >= 200)
    values = region + 0.2 * red_noise(0, 6, 600, seed=1)
    values[0, 400:] += 0.4
    values[5] = red_noise(0, 600, seed=2)
    relative, counts = breaks.against_neighbours(values)
    found = [breaks.largest_break(row) for row in relative]
    assert counts.tolist() == [4, 4, 4, 4, 4, 0]
    assert [one.p < 0.01 for one in found] == [True] + [False] * 5
    assert found[0].month == pytest.approx(400, abs=3)


@pytest.mark.parametrize("period", [5, 12, 43])
def test_a_planted_period_is_recovered_across_gaps_and_a_trend(period):
    values = 1.5 * np.sin(2 * np.pi * np.arange(600) / period) + red_noise(0.3, 600) + np.arange(600) / 30
    values[:20] = values[200:230] = np.nan
    assert wavelet.morlet(values).peak() == (pytest.approx(period, rel=0.03), True)


def test_a_record_too_short_for_its_cycle_names_no_other():
    assert wavelet.dominant_period(season(48) + red_noise(0, 48)) == pytest.approx(12, abs=0.5)
    assert np.isnan(wavelet.dominant_period(season(30) + red_noise(0, 30)))


def test_the_year_is_found_in_days():
    assert wavelet.dominant_period(season(4000, "daily") + red_noise(0.7, 4000)) == pytest.approx(
        365, rel=0.02
    )


def test_power_is_the_direct_convolution_with_the_wavelet():
    values = red_noise(0.5, 200)
    found, signal = wavelet.morlet(values), correlation.detrended(values)
    for row in (10, 20, 30):
        scale = found.periods[row] / 1.03304
        eta = (np.arange(200) - 120) / scale
        morlet = np.pi**-0.25 * np.exp(6j * eta - eta**2 / 2) / np.sqrt(scale)
        assert found.power[row, 120] == pytest.approx(
            abs(signal @ morlet.conj()) ** 2 / signal.var(), rel=0.01
        )
    assert found.cone[[0, 10, 199]] == pytest.approx([0, 7.30, 0], abs=0.01)


@pytest.mark.parametrize("memory", [0, 0.7])
def test_false_alarms_of_the_wavelet_levels(memory):
    found = [wavelet.morlet(row) for row in red_noise(memory, 400, 400)]
    assert 0.035 < np.mean([one.power > one.power_level()[:, None] for one in found]) < 0.065
    assert 0.025 < np.mean([one.variance > one.variance_level() for one in found]) < 0.075
    assert 0.02 < np.mean([one.peak()[1] for one in found]) < 0.09


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("memory", [0, 0.9, 1])
def test_adf_is_statsmodels(memory):
    from statsmodels.tsa.stattools import adfuller

    for values in (red_noise(memory, 300), red_noise(memory, 300) + season(300), red_noise(memory, 25)):
        found, oracle = stationarity.adf(values), tuple(adfuller(values))
        assert found[:4] == pytest.approx(oracle[:4])
        assert found.critical_5 == pytest.approx(oracle[4]["5%"])


def test_false_alarms_of_adf_on_random_walks_with_gaps():
    walks = red_noise(0, 600, 300).cumsum(axis=1)
    walks[:, [50, 120, 121, 250]] = np.nan
    assert 0.025 < np.mean([stationarity.adf(walk).p < 0.05 for walk in walks]) < 0.08


def test_stl_recovers_its_parts_and_leaves_gaps_empty():
    values = season(360) + np.arange(360) / 100 + 0.2 * red_noise(0, 360)
    values[:5] = values[100:130] = np.nan
    found = stationarity.stl(values, 12)
    assert np.allclose(sum(found), values, equal_nan=True)
    assert np.nanmax(np.abs(found.trend - 10 - np.arange(360) / 100)) < 0.3
    assert np.nanmax(np.abs(found.season - season(360) + 10)) < 0.4


def test_autocorrelation_is_statsmodels():
    from statsmodels.tsa.stattools import acf

    values = red_noise(0.6, 200)
    assert correlation.autocorrelation(np.append(np.nan, values), 20) == pytest.approx(acf(values, nlags=20))


def test_a_lead_is_found_at_its_lag_and_in_its_direction():
    driver = red_noise(0, 303)
    values = np.array([driver[3:], driver[:-3] + 0.5 * red_noise(0, 300, seed=1)])
    values[0, 50:60] = np.nan
    r, pairs = correlation.lag_correlations(values, 6)
    seen = ~np.isnan(values[0, :-3])
    assert r[1, 0, 3] == pytest.approx(stats.pearsonr(values[1, 3:][seen], values[0, :-3][seen]).statistic)
    assert (r[1, 0].argmax(), pairs[1, 0, 3]) == (3, 287) and np.abs(r[0, 1]).max() < 0.2


def test_false_alarms_of_correlations_between_red_noises():
    r, pairs = correlation.lag_correlations(red_noise(0.7, 60, 400), 0)
    p = correlation.correlation_p(r, pairs, np.array(0.7 * 0.7))[np.triu_indices(60, 1)]
    assert 0.03 < np.mean(p < 0.05) < 0.07


@pytest.mark.parametrize("values", [[], [1.0], [np.nan] * 200, [7.0] * 200, np.arange(200.0)])
def test_records_with_nothing_to_find_give_no_figure(values):
    values = np.array(values)
    assert np.isnan(
        [wavelet.dominant_period(values), breaks.largest_break(values).p, stationarity.adf(values).p]
    ).all()
