"""What holds for every network."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from stationcast.core.errors import InputError
from stationcast.core.forecast import quantiles
from stationcast.models.nets.paper import PaperNetwork
from stationcast.models.nets.presets import PRESETS
from stationcast.run import catalogue, fitting
from stationcast.run.settings import settings_of
from stationcast.testing import check_model
from tests.models.nets.records import chaos, error, hindcasts, noise

PAPERS = [name for name, model in PRESETS.items() if isinstance(model, PaperNetwork)]
POOLED = [name for name in PRESETS if name not in PAPERS]


@pytest.mark.parametrize("name", PRESETS)
def test_passes_the_kit(name):
    check_model(name, epochs=2, **({"seeds": 1} if name in POOLED else {}))


@pytest.mark.parametrize("name", ["ann", "delhi-cnn-lstm"])
def test_passes_the_kit_on_days(name):
    check_model(name, "daily", epochs=1)


@pytest.mark.parametrize("name", POOLED)
def test_pooled_network_learns_a_nonlinear_signal(name):
    model, panel = replace(PRESETS[name], seeds=1), chaos(4, 360)
    assert error(*hindcasts(model, model.fit(panel.history(319)), panel, 320)) < 0.5


@pytest.mark.parametrize("name", PAPERS)
def test_paper_network_learns_a_nonlinear_signal(name):
    epochs = {"jinan-ann": 100, "weifang-ann": 200, "weifang-cnn-gru": 120, "delhi-lstm": 60}.get(name, 30)
    model, panel = replace(PRESETS[name], epochs=epochs, learning_rate=0.005, patience=None), chaos(1, 1000)
    predicted = model.hindcast(model.fit(panel.history(939)), panel.history(999))
    assert error(predicted[:, 940:], panel.values[:, 940:]) < 0.6


@pytest.mark.parametrize("name", PRESETS)
def test_no_skill_on_white_noise(name):
    """Against the true mean, which no honest forecast beats. A pooled network must also lose little to it."""
    pooled = name in POOLED
    model, panel = (
        replace(PRESETS[name], **{"seeds": 1} if pooled else {"epochs": 10}),
        noise(1 + 3 * pooled, 400),
    )
    params = model.fit(panel.history(299))
    if pooled:
        members, observed = hindcasts(model, params, panel, 300)
        low, high = np.moveaxis(quantiles(np.sort(members), [0.1, 0.9]), -1, 0)
        assert error(members, observed) < 1.1
        assert 0.73 < np.mean((low < observed) & (observed < high)) < 0.87
    else:
        members, observed = model.hindcast(params, panel.history(399))[:, 300:], panel.values[:, 300:]
    gain = (observed - 10) ** 2 - (observed - members.mean(axis=-1)) ** 2
    assert gain.mean() < 2 * gain.std() / np.sqrt(gain.size)


@pytest.mark.parametrize("name", ["ann", "weifang-ann"])
def test_divergence_is_a_status_and_a_fallback(name):
    spec = catalogue.model(name, trainer="momentum", learning_rate=1e6, epochs=5)
    past = noise(4, 300).history(299)
    forecast = fitting.predict(spec, fitting.fit(spec, past, 3), past, 3)
    assert set(forecast.status) == {"fallback to auto: training diverged"}
    assert np.isfinite(forecast.members).all()


@pytest.mark.parametrize("name", ["gru", "weifang-gru"])
def test_the_horizon_changes_no_forecast_and_may_pass_the_fitted_leads(name):
    past = chaos(4, 300).history(299)
    near, far = (replace(PRESETS[name], epochs=3, leads=leads) for leads in (1, 12))
    long = far.forecast(far.fit(past), past, 30).members
    assert np.isfinite(long).all()
    np.testing.assert_allclose(near.forecast(near.fit(past), past, 1).members, long[:, :1], rtol=1e-12)


@pytest.mark.parametrize("name", ["ann", "weifang-ann"])
@pytest.mark.parametrize("origin", [-1, 0, 5, 30])
def test_a_history_of_any_length_raises_nothing(name, origin):
    spec, past = catalogue.model(name, epochs=2), noise(4, 40).history(origin)
    forecast = fitting.predict(spec, fitting.fit(spec, past, 2), past, 2)
    assert np.isfinite(forecast.members).all() if origin == 30 else forecast.status[0].startswith("too short")


def test_a_seed_repeats_in_another_process_and_on_one_core():
    script = """if True:
        from stationcast.core.parallel import limit_jobs
        from stationcast.run import catalogue
        from tests.models.nets.records import chaos

        model, past = catalogue.model("gru", epochs=3, seed=7).model, chaos(4, 300).history(299)
        with limit_jobs(1):
            print(model.forecast(model.fit(past), past, 2).members.tobytes().hex(), end="")
    """
    paths = {"PYTHONPATH": os.pathsep.join(sys.path)}
    there = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, check=True, env=os.environ | paths
    )
    past = chaos(4, 300).history(299)
    models = [replace(PRESETS["gru"], epochs=3, seed=seed) for seed in (7, 8)]
    same, other = (model.forecast(model.fit(past), past, 2).members.tobytes().hex() for model in models)
    assert there.stdout.decode() == same != other


@pytest.mark.parametrize("name", PRESETS)
def test_every_setting_can_be_typed_on_the_command_line(name):
    typed = {
        setting: ",".join(map(str, value)) if isinstance(value, tuple) else str(value)
        for setting, value in settings_of(PRESETS[name]).items()
    }
    assert catalogue.model(name, **typed).model == PRESETS[name]


def test_matlabs_names_are_understood():
    model = catalogue.model(
        "weifang-rnn", trainer="trainbr", activation="logsig", output_activation="poslin"
    ).model
    assert (model.trainer, model.activation, model.output_activation) == ("bayes", ("sigmoid",), "relu")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"window": 4}, "at least 5"),
        ({"trainer": "sgd"}, "Choose from: adam"),
        ({"units": 0}, "whole number from 1"),
        ({"epochs": "none"}, "epochs cannot be None"),
        ({"filters": "8,x"}, "filters cannot be 'x'"),
        ({"learning_rate": float("nan")}, "learning_rate"),
        ({"validation": 0.9}, "from 0 to 0.5"),
        ({"layers": "dense,lstm"}, "only 'dense' can follow"),
        ({"activation": "tanh,tanh,tanh"}, "one for each of the 2 layers"),
        ({"layers": "transformer", "heads": 3}, "multiple of heads"),
    ],
)
def test_a_bad_setting_is_refused_by_name(settings, message):
    with pytest.raises(InputError, match=message):
        catalogue.model("cnn-lstm-gru", **settings)
