from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import least_squares

from stationcast.core.errors import InputError
from stationcast.models.nets import marquardt, network, programs
from stationcast.models.nets.presets import PRESETS
from stationcast.models.nets.programs import Examples
from stationcast.models.nets.settings import TRAINERS
from stationcast.models.nets.training import train
from tests.models.nets.records import chaos, error, hindcasts, noise

ANN = PRESETS["weifang-ann"]
RATES = {"adam": 0.02, "momentum": 0.1}


def last(steps):
    return list(islice(steps, 200))[-1]


@pytest.mark.parametrize("trainer", TRAINERS)
def test_every_trainer_learns_a_nonlinear_signal(trainer):
    model = replace(ANN, trainer=trainer, window=2, activation="tanh", learning_rate=RATES.get(trainer, 0.01))
    panel = chaos(1, 400)
    predicted = model.hindcast(model.fit(panel.history(339)), panel.history(399))
    assert error(predicted[:, 340:], panel.values[:, 340:]) < 0.15


@pytest.mark.parametrize("trainer", [name for name in TRAINERS if name != "adam"])
def test_every_trainer_also_trains_a_pooled_network(trainer):
    model = replace(PRESETS["ann"], trainer=trainer, seeds=1, window=1, units=6, patience=30)
    model, panel = replace(model, learning_rate=RATES.get(trainer, 0.01)), chaos(4, 360)
    assert error(*hindcasts(model, model.fit(panel.history(319)), panel, 320)) < 0.5


def test_levenberg_marquardt_finds_the_minimum_that_scipy_finds():
    rng = np.random.default_rng(0)
    model = replace(ANN, window=2, units=1, activation="tanh", trainer="lm")
    x = rng.normal(size=(60, 2))
    y = 0.8 * np.tanh(x @ [1.2, -0.7] + 0.3) - 0.2 + 0.05 * rng.normal(size=60)
    start = np.array([0.5, -0.5, 0, 0.5, 0], np.float32)

    expected = least_squares(
        lambda w: w[3] * np.tanh(x @ w[:2] + w[2]) + w[4] - y, start.astype(float), method="lm"
    )
    examples = Examples(*(array.astype(np.float32) for array in (x[..., None], y[:, None], np.ones((60, 1)))))
    trained = train(model, model.shape, start, examples, examples.take(slice(0)), rng)
    assert_allclose(trained.weights, expected.x, atol=1e-3)
    assert trained.losses[-1, 0] == pytest.approx(2 * expected.cost / 60, rel=1e-4)


@pytest.mark.parametrize("shape", [(40, 8), (8, 40)])
def test_a_penalty_gives_ridge_regression_with_few_weights_or_many(shape):
    rng = np.random.default_rng(0)
    design, y = rng.normal(size=shape), rng.normal(size=shape[0])
    step = last(marquardt.steps(lambda w: design @ w - y, lambda w: design, rng.normal(size=shape[1]), 2.0))
    inverse = np.linalg.solve(design.T @ design + 2 * np.eye(shape[1]), design.T)
    assert_allclose(step.weights, inverse @ y, atol=1e-6)
    assert step.effective == pytest.approx(np.trace(design @ inverse))


def test_bayesian_regularisation_shrinks_the_effective_weights_on_noise():
    rng = np.random.default_rng(0)
    shape, windows = ANN.shape, rng.uniform(size=(programs.CHUNK * 3, 11, 1)).astype(np.float32)
    start = network.initial(shape, rng).astype(float)

    def effective(y, bayesian):
        def residuals(w):
            return programs.predict(shape, w.astype(np.float32), windows)[:, 0] - y

        def jacobian(w):
            chunks = [programs.jacobian(shape, w.astype(np.float32), part) for part in np.split(windows, 3)]
            return np.concatenate(chunks, dtype=float)[:, 0]

        return last(marquardt.steps(residuals, jacobian, start, bayesian=bayesian)).effective

    scatter = 0.5 + 0.1 * rng.normal(size=len(windows))
    signal = np.sin(4 * windows[:, :3, 0]).sum(axis=1) + 0.1 * scatter
    assert len(start) == 66
    assert effective(scatter, bayesian=False) > 50
    assert effective(scatter, bayesian=True) < 8
    assert effective(signal, bayesian=True) > 30


def test_early_stopping_keeps_the_best_epoch_on_the_last_values():
    model, past = replace(ANN, patience=5, learning_rate=0.02, validation=0.25), noise(1, 200).history(199)
    params = model.fit(past)
    curve, kept = params["losses"][0, :, 1], params["epoch"][0]
    assert (kept, len(curve)) == (curve.argmin() + 1, kept + 5)
    tail = (model.hindcast(params, past)[0, 150:, 0] - past.values[0, 150:]) / params["span"][0]
    assert np.mean(tail**2) == pytest.approx(curve.min(), rel=1e-4)


def test_training_stops_at_the_goal():
    params = replace(ANN, trainer="lm", goal=0.01).fit(chaos(1, 300).history(299))
    curve = params["losses"][0, :, 0]
    assert curve[-1] <= 0.01 < curve[:-1].min()


@pytest.mark.parametrize("trainer", ["adam", "bfgs", "lm"])
def test_l2_decay_shrinks_the_weights(trainer):
    past = chaos(1, 300).history(299)
    free, decayed = (replace(ANN, trainer=trainer, epochs=40, l2=l2).fit(past)["weights"] for l2 in (0, 0.01))
    assert np.linalg.norm(decayed) < 0.5 * np.linalg.norm(free)


def test_a_problem_too_large_for_least_squares_is_refused():
    with pytest.raises(InputError, match="set trainer to 'adam'"):
        replace(PRESETS["jinan-lstm"], trainer="lm").fit(noise(1, 5000).history(4999))
