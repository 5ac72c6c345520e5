from dataclasses import replace

import numpy as np
from numpy.testing import assert_allclose

from stationcast.models.nets import programs
from stationcast.models.nets.presets import PRESETS
from tests.models.nets.records import chaos, error, panel_of

ANN = replace(PRESETS["weifang-ann"], epochs=5)


def test_values_outside_the_training_part_change_no_weight():
    panel, training = chaos(1, 300), np.arange(300) < 200
    changed = panel_of(np.where(training, panel.values, 100 * panel.values))
    first, second = (ANN.fit_parts(p.history(299), training, ~training) for p in (panel, changed))
    for name in ("weights", "low", "span", "fill"):
        assert np.array_equal(first[name], second[name])


def test_a_hindcast_is_the_forecast_from_its_origin():
    values = chaos(1, 300).values
    values[0, 245] = np.nan
    panel = panel_of(values)
    for model in (ANN, replace(PRESETS["delhi-cnn-lstm"], epochs=2)):
        params = model.fit(panel.history(199))
        forecast = model.forecast(params, panel.history(249), 8).members.mean(axis=-1)
        assert_allclose(model.hindcast(params, panel.history(299), 8)[:, 250], forecast, atol=1e-5)


def test_folds_seeds_rates_and_lengths_share_one_compiled_program():
    past = chaos(2, 400).history(399)
    ANN.fit(past)
    before = programs.epoch._cache_size()
    for fold in range(3):
        held = np.arange(400) // (40 + 40 * fold) == fold
        replace(ANN, seed=fold, learning_rate=0.01 / (1 + fold), l2=fold * 1e-4).fit_parts(past, ~held, held)
    assert programs.epoch._cache_size() == before


def test_fine_tuning_starts_from_the_saved_network():
    model = replace(ANN, activation="tanh", learning_rate=0.02)
    saved, new = replace(model, epochs=200).fit(chaos(1, 400).history(399)), chaos(1, 200, seed=1)
    fits = model.adapt(saved, new.history(59)), model.fit(new.history(59))
    tuned, fresh = (error(model.hindcast(fit, new.history(199))[:, 60:], new.values[:, 60:]) for fit in fits)
    assert tuned < 0.2 < fresh
