from dataclasses import dataclass, replace

import numpy as np
import pytest

from stationcast.core.errors import InputError
from stationcast.core.forecast import NORMAL, OK, Forecast
from stationcast.core.panel import Panel
from stationcast.models.common.anomalies import Anomalies
from stationcast.models.wrappers import WRAPPERS
from stationcast.run import catalogue, fitting
from stationcast.testing import check_model
from tests.models.made import coverage, hindcasts, history, issue, loss, red_noise, season

pytestmark = pytest.mark.usefixtures("one_process")

QUICK = {
    "wavelet": {"trials": 6},
    "emd": {"trials": 6, "span": 96},
    "ceemd": {"trials": 6, "span": 96, "pairs": 1},
    "tvf-emd": {"trials": 6, "span": 48, "modes": 1},
    "residual": {"trials": 24},
    "transfer": {},
}
DECOMPOSITIONS = list(QUICK)[:4]


@dataclass(frozen=True)
class Autoregression:
    """Least squares on four lags: quick, and keen to exploit any later value in a component."""

    def fit(self, past):
        rows = np.lib.stride_tricks.sliding_window_view(np.nan_to_num(past.values), 5, axis=1)
        weights = np.array([np.linalg.lstsq(one[:, :4], one[:, 4])[0] for one in rows])
        return {
            "weights": weights,
            "sd": (rows[..., 4] - np.einsum("stl,sl->st", rows[..., :4], weights)).std(1),
        }

    def forecast(self, params, past, horizon):
        centre = np.sum(np.nan_to_num(past.values[:, -4:]) * params["weights"], axis=1)
        return Forecast((centre[:, None] + params["sd"][:, None] * NORMAL)[:, None].repeat(horizon, axis=1))


@dataclass(frozen=True)
class Tunable:
    """Forecasts the mean of the rows that it was first trained on, and 100 more once it has been tuned."""

    def fit(self, past):
        return {"level": np.nanmean(past.values)}

    def adapt(self, params, past):
        return {"level": params["level"] + 100}

    def forecast(self, params, past, horizon):
        return Forecast(np.full((len(past), horizon, 1), params["level"]))


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_the_kit(wrapper):
    check_model(f"{wrapper}+persistence", **QUICK[wrapper])


@pytest.mark.parametrize("name", ["wavelet+arima", "residual+ets", "transfer+residual+trend"])
def test_days_and_other_bases(name):
    past = history(season(1100, "daily") + red_noise(0.7, 1100), freq="daily")
    settings = {"wavelet+arima": {"trials": 6, "base.order": "1,0,0"}, "residual+ets": {"trials": 24}}.get(
        name, {}
    )
    found, (summary,) = issue(name, past, **settings)
    assert found.members[0].mean(axis=-1) == pytest.approx(season(1103, "daily")[-3:], abs=3)
    assert "fallback" not in found.status[0] and summary


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_later_values_change_nothing_through_a_fit_and_a_refit(wrapper):
    values = season(220) + red_noise(0.5, 220) + red_noise(0, 2, 220, seed=1) / 3
    values[1, :140] = np.nan
    settings = QUICK[wrapper] | ({"weight": 1} if wrapper in DECOMPOSITIONS else {})
    spec = catalogue.model(f"{wrapper}+persistence", **settings)

    def members(values):
        panel = Panel(("a", "b"), ("tmean",) * 2, "monthly", 0, values)
        fitted = fitting.fit(spec, panel.history(195), 2, fitting.fit(spec, panel.history(185), 2))
        return fitting.predict(spec, fitted, panel.history(200), 2).members

    assert np.array_equal(members(values), members(np.where(np.arange(220) > 200, 100 * values, values)))


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_white_noise_gives_no_skill_over_its_true_distribution(wrapper):
    noise = red_noise(0, 2, 300)
    noise[1, :160] = np.nan
    settings = QUICK[wrapper] | ({"weight": 1} if wrapper in DECOMPOSITIONS else {})
    members, outcomes = hindcasts(WRAPPERS[wrapper](Autoregression()), history(noise), 40, **settings)
    gain = loss(NORMAL, outcomes) - loss(members, outcomes)
    assert gain.mean() < 1.65 * gain.std() / np.sqrt(gain.size)


def test_decomposing_the_whole_record_once_would_fail_that_test():
    noise, model = red_noise(0, 2, 300), WRAPPERS["emd"](Autoregression(), span=300)
    parts = model.components(Anomalies().fit(history(noise)), history(noise))
    summed = sum(hindcasts(Autoregression(), part, 40)[0].mean(axis=-1) for part in parts)[..., 0]
    assert np.corrcoef(summed.ravel(), noise[:, -40:].ravel())[0, 1] > 0.4


@pytest.mark.parametrize("wrapper", DECOMPOSITIONS)
def test_components_add_up_keep_gaps_and_part_two_tones(wrapper):
    fast, slow = np.sin(np.arange(240) * 2 * np.pi / 3.3), np.sin(np.arange(240) * 2 * np.pi / 45)
    values = season(240) + fast + slow
    values[[0, 100, 239]] = np.nan
    past = history(values, "precip")
    cycle = Anomalies().fit(past)
    parts = WRAPPERS[wrapper](Autoregression()).components(cycle, past)
    assert np.allclose(
        sum(part.values for part in parts), Anomalies().standardise(cycle, past), equal_nan=True
    )
    assert np.corrcoef(parts[0].values[0, 110:230], fast[110:230])[0, 1] > 0.9
    assert np.isinf(parts[0].bounds(past.targets(1))).all()


def test_a_decomposition_that_does_not_help_gets_little_weight_and_stays_calibrated():
    past = history(red_noise(0.5, 6, 360))
    model = WRAPPERS["wavelet"](Autoregression())
    found, forced = hindcasts(model, past, 80), hindcasts(model, past, 80, weight=1)
    alone = loss(*hindcasts(Autoregression(), past, 80)).mean()
    assert loss(*found).mean() < 1.03 * alone < loss(*forced).mean()
    assert coverage(*found, 0.8) == pytest.approx(0.8, abs=0.06)
    assert coverage(*forced, 0.8) == pytest.approx(0.8, abs=0.1)


def test_residual_correction_finds_the_memory_that_climatology_lacks():
    past = history(season(600) + red_noise(0.7, 4, 600))
    found = hindcasts("residual+climatology", past, 60)
    assert loss(*found).mean() < 0.82 * loss(*hindcasts("climatology", past, 60)).mean()
    assert coverage(*found, 0.8) == pytest.approx(0.8, abs=0.08)


def test_a_short_record_gains_from_the_neighbour_that_matches_it():
    regions = 2 * red_noise(0, 8, 480)
    values = season(480) + np.vstack([regions, regions + 3 + red_noise(0, 8, 480, seed=1) / 2])
    values[8:, :-96] = np.nan
    past = history(values)
    found, alone = hindcasts("transfer+climatology", past, 48), hindcasts("climatology", past, 48)
    assert loss(*found)[8:].mean() < 0.97 * loss(*alone)[8:].mean()
    assert np.array_equal(found[0][:8], alone[0][:8])
    assert [one["learnt_from"] for one in issue("transfer+climatology", past)[1]] == [""] * 8 + list(
        past.stations[:8]
    )


def test_a_tunable_model_is_trained_on_long_records_and_tuned_on_short_ones():
    values = np.array([[1.0], [50], [3]]) + red_noise(0, 3, 240) / 100
    values[1, :-60] = np.nan
    found, _ = issue(WRAPPERS["transfer"](Tunable()), history(values, "level"))
    assert found.members[:, 0, 0] == pytest.approx([2, 102, 2], abs=0.01)


def test_a_lone_short_record_says_that_nothing_was_transferred():
    past = history(season(240) + red_noise(0, 240))
    assert issue("transfer+trend", past)[0].status == (OK,)
    assert issue("transfer+trend", past.cut(59))[0].status == ("no long record to learn from",)


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("length", [2, 30])
def test_tiny_constant_and_dry_records_do_not_raise(wrapper, length):
    values = np.array([season(length) + red_noise(0, length), np.full(length, 7), np.arange(length) == 1])
    found, _ = issue(
        f"{wrapper}+persistence",
        replace(history(values), variables=("tmean", "rh", "precip")),
        **QUICK[wrapper],
    )
    assert (
        np.isfinite(found.members).all() if length > 24 else all("too short" in one for one in found.status)
    )


@pytest.mark.parametrize(
    ("wrapper", "setting", "value"),
    [
        ("wavelet", "family", "morl"),
        ("emd", "modes", 0),
        ("emd", "weight", 2),
        ("ceemd", "noise", 0),
        ("residual", "memory", 0),
    ],
)
def test_bad_settings_are_named(wrapper, setting, value):
    with pytest.raises(InputError, match=setting):
        catalogue.model(f"{wrapper}+trend", **{setting: value})


@pytest.mark.parametrize("name", ["sarima", "ets", *(f"{wrapper}+arima" for wrapper in WRAPPERS)])
def test_a_group_that_has_not_begun_gets_a_status(name):
    found, _ = issue(name, history(np.empty((2, 0))))
    assert all("too short" in status for status in found.status)
