"""Every network by name. docs/networks.md says which sizes the papers give and which are our choice."""

from functools import partial

from stationcast.models.nets.paper import PaperNetwork
from stationcast.models.nets.pooled import PooledNetwork

_pooled_cnn = partial(PooledNetwork, filters=(16, 16))

_jinan = partial(PaperNetwork, window=12, epochs=200, batch_size=20, learning_rate=0.001, goal=1e-5)
_jinan_cnn = partial(_jinan, filters=(16, 32), batch_norm=True)

_weifang = partial(PaperNetwork, window=11, units=50, epochs=200, batch_size=12, learning_rate=0.005)
_weifang_cnn = partial(_weifang, filters=(12, 12))

_delhi = partial(PaperNetwork, units=32, learning_rate=0.001, validation_curve=True)

PRESETS: dict[str, PooledNetwork | PaperNetwork] = {
    "ann": PooledNetwork(layers=("dense",)),
    "rnn": PooledNetwork(layers=("rnn",)),
    "gru": PooledNetwork(layers=("gru",)),
    "lstm": PooledNetwork(layers=("lstm",)),
    "cnn": _pooled_cnn(layers=("dense",), activation=("relu",)),
    "cnn-gru": _pooled_cnn(layers=("gru",)),
    "cnn-lstm": _pooled_cnn(layers=("lstm",)),
    "cnn-lstm-gru": _pooled_cnn(layers=("lstm", "gru")),
    "bilstm": PooledNetwork(layers=("bilstm",)),
    "bigru": PooledNetwork(layers=("bigru",)),
    "attention": PooledNetwork(layers=("lstm", "attention")),
    "transformer": PooledNetwork(layers=("transformer",)),
    "jinan-ann": _jinan(layers=("dense",), units=5, activation=("sigmoid",), trainer="bayes", epochs=100),
    "jinan-rnn": _jinan(layers=("rnn",), units=8, trainer="lm", epochs=100, patience=6),
    "jinan-lstm": _jinan(layers=("lstm",), units=100),
    "jinan-cnn": _jinan_cnn(),
    "jinan-cnn-lstm": _jinan_cnn(layers=("lstm",), units=100, time_distributed=1, learning_rate=0.005),
    "weifang-ann": _weifang(layers=("dense",), units=5, activation=("sigmoid",)),
    "weifang-rnn": _weifang(layers=("rnn",)),
    "weifang-cnn": _weifang_cnn(layers=("dense",), activation=("relu",)),
    "weifang-gru": _weifang(layers=("gru",)),
    "weifang-lstm": _weifang(layers=("lstm",)),
    "weifang-cnn-gru": _weifang_cnn(layers=("gru",)),
    "weifang-cnn-lstm": _weifang_cnn(layers=("lstm",)),
    "weifang-cnn-lstm-gru": _weifang_cnn(layers=("lstm", "gru")),
    "delhi-lstm": _delhi(
        window=30,
        layers=("lstm", "lstm", "lstm"),
        activation=("relu", "relu", "sigmoid"),
        epochs=500,
        batch_size=30,
        patience=30,
    ),
    "delhi-cnn-lstm": _delhi(
        window=12, outputs=6, filters=(32,), kernel=5, pool=1, layers=("lstm",), epochs=200, batch_size=16
    ),
}
