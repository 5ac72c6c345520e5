"""With the same weights, each layer agrees with an implementation that is not ours."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, softmax

from stationcast.models.nets import blocks, network, programs
from stationcast.models.nets.presets import PRESETS
from stationcast.models.nets.recurrent import Bidirectional, Recurrent

KEY = jax.random.key(0)
X = np.random.default_rng(0).normal(size=(7, 5, 4)).astype(np.float32)  # time, batch, channel


@pytest.fixture
def rng():
    with jax.default_matmul_precision("highest"):
        yield np.random.default_rng(1)


def shaken(layer, rng):
    """Biases start at 0, which would hide a misplaced one."""
    return jax.tree.map(lambda leaf: (leaf + 0.2 * rng.normal(size=leaf.shape)).astype(np.float32), layer)


def run(layer):
    return np.asarray(eqx.filter_jit(layer)(X))


def with_weights(module, **weights):
    return eqx.tree_at(lambda m: [getattr(m, name) for name in weights], module, list(weights.values()))


def equinox_recurrent(layer, x):
    """Equinox's cells, differentiated by JAX's own rules."""
    units = len(layer.recall)
    cell = {"lstm": eqx.nn.LSTMCell, "gru": eqx.nn.GRUCell}[layer.kind](x.shape[-1], units, key=KEY)
    cell = with_weights(cell, weight_ih=layer.feed.weight.T, weight_hh=layer.recall.T, bias=layer.feed.bias)
    zeros = jnp.zeros((x.shape[1], units))
    if layer.kind == "gru":
        cell = with_weights(cell, bias_n=zeros[0])

    def step(state, one):
        state = jax.vmap(cell)(one, state)
        return state, state[0] if layer.kind == "lstm" else state

    return jax.lax.scan(step, (zeros, zeros) if layer.kind == "lstm" else zeros, x)[1]


def numpy_rnn(layer, x):
    states = [np.zeros((x.shape[1], len(layer.recall)))]
    for one in x:
        states.append(np.tanh(one @ layer.feed.weight + layer.feed.bias + states[-1] @ layer.recall))
    return np.array(states[1:])


@pytest.mark.parametrize(
    ("name", "oracle"),
    [("sigmoid", expit), ("tanh", np.tanh), ("linear", np.asarray), ("relu", lambda x: x.clip(0))],
)
def test_dense_with_each_transfer_function(rng, name, oracle):
    layer = shaken(blocks.Dense(rng, 4, 3, name), rng)
    assert_allclose(run(layer), oracle(X @ layer.weight + layer.bias), atol=1e-5)


@pytest.mark.parametrize("kind", ["gru", "lstm"])
def test_gated_layers_and_their_gradients(rng, kind):
    layer = shaken(Recurrent(rng, kind, 4, 6, "tanh", last=False), rng)
    wanted = rng.normal(size=(7, 5, 6)).astype(np.float32)

    def outputs_and_gradients(function):
        outputs, back = jax.vjp(function, layer, X)
        return jax.tree.leaves((outputs, back(wanted)))

    ours = jax.jit(lambda: outputs_and_gradients(Recurrent.__call__))()
    theirs = jax.jit(lambda: outputs_and_gradients(equinox_recurrent))()
    for mine, other in zip(ours, theirs, strict=True):
        assert_allclose(mine, other, atol=2e-5)


@pytest.mark.parametrize("last", [False, True])
def test_plain_and_bidirectional_recurrence(rng, last):
    layer = shaken(Bidirectional(*(Recurrent(rng, "rnn", 4, 6, "tanh", last=last) for _ in range(2))), rng)
    forward, backward = numpy_rnn(layer.forward, X), numpy_rnn(layer.backward, X[::-1])
    parts = (forward[-1], backward[-1]) if last else (forward, backward[::-1])
    assert_allclose(run(layer), np.concatenate(parts, axis=-1), atol=1e-5)


def test_convolution_and_pooling(rng):
    layer = shaken(blocks.Convolution(rng, 4, 6, 3), rng)
    kernel = layer.dense.weight.reshape(3, 4, 6).T
    oracle = with_weights(eqx.nn.Conv1d(4, 6, 3, key=KEY), weight=kernel, bias=layer.dense.bias[:, None])
    for ours, theirs in [(layer, oracle), (blocks.MaxPool(3), eqx.nn.MaxPool1d(3, stride=1))]:
        assert_allclose(run(ours), jax.vmap(theirs)(X.transpose(1, 2, 0)).transpose(2, 0, 1), atol=1e-5)


def test_batch_normalisation_uses_the_batch_only_in_training(rng):
    layer = with_weights(shaken(blocks.BatchNorm(4), rng), variance=np.full(4, 4, np.float32))
    standard = (X - X.mean((0, 1))) / X.std((0, 1))
    assert_allclose(layer(X, training=True), standard * layer.scale + layer.shift, atol=1e-4)
    assert_allclose(layer.measure(X)(X), standard * layer.scale + layer.shift, atol=1e-4)
    assert_allclose(layer(X), (X - layer.mean) / 2 * layer.scale + layer.shift, atol=1e-4)


def test_attention(rng):
    layer = shaken(blocks.Attention(rng, 4, 6), rng)
    for window, found in zip(X.swapaxes(0, 1), run(layer), strict=True):
        scores = np.tanh(window @ layer.project.weight + layer.project.bias) @ layer.query
        assert_allclose(found, softmax(scores) @ window, atol=1e-5)


@pytest.mark.parametrize("last", [False, True])
def test_transformer_block(rng, last):
    layer = shaken(blocks.Encoder(rng, 4, 2, last=last), rng)
    norm = jax.vmap(eqx.nn.LayerNorm(4))

    def linear(dense, x):
        return x @ dense.weight + dense.bias

    def oracle(x):
        parts = linear(layer.query, norm(x)), *jnp.split(linear(layer.key_value, norm(x)), 2, axis=-1)
        x += linear(
            layer.merge, jax.nn.dot_product_attention(*(p.reshape(7, 2, 2) for p in parts)).reshape(7, 4)
        )
        return x + linear(layer.narrow, jax.nn.relu(linear(layer.widen, norm(x))))

    expected = jax.jit(jax.vmap(oracle, 1, 1))(X)
    assert_allclose(run(layer), expected[-1] if last else expected, atol=1e-5)


def test_weifangs_hybrid_against_pytorch(rng):
    torch = pytest.importorskip("torch")
    functional = torch.nn.functional
    shape = PRESETS["weifang-cnn-lstm-gru"].shape
    weights = shaken(network.initial(shape, rng), rng)
    windows = rng.uniform(size=(9, 11, 1)).astype(np.float32)
    layers = jax.tree.map(lambda leaf: torch.tensor(np.array(leaf)), network.assemble(shape, weights).layers)

    x = torch.tensor(windows).mT
    for dense in layers[0].dense, layers[3].dense:
        x = functional.conv1d(x, dense.weight.reshape(3, -1, 12).permute(2, 1, 0), dense.bias)
        x = functional.max_pool1d(x.relu(), 2, stride=1)
    x = x.mT
    for layer, kind in (layers[6], torch.nn.LSTM), (layers[7], torch.nn.GRU):
        oracle = kind(x.shape[-1], 50, batch_first=True)
        given = layer.feed.weight.T, layer.recall.T, layer.feed.bias, 0 * layer.feed.bias
        oracle.load_state_dict(dict(zip(oracle.state_dict(), given, strict=True)))
        x = oracle(x)[0]
    expected = (x[:, -1] @ layers[8].weight + layers[8].bias).detach()
    assert_allclose(programs.predict(shape, weights, windows), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("jinan-ann", 12 * 5 + 5 + 5 + 1),
        ("jinan-lstm", 4 * 100 * (1 + 100 + 1) + 101),
        ("jinan-cnn-lstm", 4 * 16 + 4 * 16 + 49 * 32 + 4 * 100 * 133 + 101 + 7),
        ("weifang-cnn", 4 * 12 + 37 * 12 + 61 * 50 + 51),
        ("weifang-cnn-lstm-gru", 4 * 12 + 37 * 12 + 4 * 50 * 63 + 3 * 50 * 101 + 51),
        ("delhi-lstm", 4 * 32 * 34 + 2 * 4 * 32 * 65 + 33),
        ("delhi-cnn-lstm", 6 * 32 + 4 * 32 * 65 + 33 * 6),
    ],
)
def test_presets_have_the_sizes_worked_out_by_hand(name, count):
    assert network.size(PRESETS[name].shape) == count
