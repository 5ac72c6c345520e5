"""Weifang's 32 fits (8 networks, 4 variables) as a whole process, against Keras and PyTorch.

    python -m benchmarks.networks_speed [--epochs 200] [--peers keras,keras-cached,torch] [FILE]

All train the same layers on the same windows, on all cores. Keras runs on JAX with `steps_per_execution`:
as it comes, and as `keras-cached`, with JAX's compile cache switched on and warmed by a short run.
"""

import argparse
import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context

import numpy as np

from benchmarks.harness import SHARED, measure
from stationcast.core.parallel import cores, pmap
from stationcast.models.nets.presets import PRESETS

# The slowest come first, so that the workers finish together.
MODELS = [model for name, model in reversed(PRESETS.items()) if name.startswith("weifang-")]
VARIABLES = ["tmean", "tmin", "tmax", "precip"]


def record(file):
    """The history, and its first 80% and next 10% as masks."""
    from stationcast.api.reading import read

    panel = read(file, variables=VARIABLES).panel
    share = np.arange(len(panel.periods)) / len(panel.periods)
    return panel.history(panel.end), share < 0.8, (share >= 0.8) & (share < 0.9)


def with_stationcast(file, epochs):
    past, training, validation = record(file)

    def fit(model):
        model = replace(model, epochs=epochs)
        return model.hindcast(model.fit_parts(past, training, validation), past)[:, -1]

    assert np.isfinite(list(pmap(fit, MODELS, threads=True))).all()


def windows(model, values, training):
    """All windows, then those of the training part with their targets."""
    low, high = np.nanmin(values[training]), np.nanmax(values[training])
    scaled = ((values - low) / (high - low)).astype(np.float32)
    x = np.lib.stride_tricks.sliding_window_view(np.nan_to_num(scaled[:-1], nan=0.5), model.window)[..., None]
    y = scaled[model.window :, None]
    used = training[model.window :] & ~np.isnan(y[:, 0])
    return x.copy(), x[used], y[used]


def keras_fit(model, values, training):
    os.environ["KERAS_BACKEND"] = "jax"
    import keras
    from keras import layers

    everything, x, y = windows(model, values, training)
    chain = [keras.Input(x.shape[1:])]
    for filters in model.filters:
        chain += [layers.Conv1D(filters, model.kernel, activation="relu"), layers.MaxPool1D(model.pool, 1)]
    for position, kind in enumerate(model.layers, 1):
        if kind == "dense":
            chain += [layers.Flatten(), layers.Dense(model.units, model.activation[0])]
        else:
            recurrent = {"rnn": layers.SimpleRNN, "gru": layers.GRU, "lstm": layers.LSTM}[kind]
            chain.append(recurrent(model.units, return_sequences=position < len(model.layers)))
    network = keras.Sequential([*chain, layers.Dense(1)])
    steps = -(-len(x) // model.batch_size)
    # A short last batch would take Keras off its compiled loop, so it is filled up, as ours is.
    x, y = (array[np.arange(steps * model.batch_size) % len(array)] for array in (x, y))
    network.compile(keras.optimizers.Adam(model.learning_rate), "mse", steps_per_execution=steps)
    network.fit(x, y, batch_size=model.batch_size, epochs=model.epochs, verbose=0)
    return network.predict(everything, batch_size=len(everything), verbose=0)


def torch_fit(model, values, training):
    import torch
    from torch import nn

    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    everything, x, y = map(torch.from_numpy, windows(model, values, training))
    convolutions, body, steps, width = nn.Sequential(), nn.ModuleList(), model.window, 1
    for filters in model.filters:
        convolutions += nn.Sequential(
            nn.Conv1d(width, filters, model.kernel), nn.ReLU(), nn.MaxPool1d(model.pool, 1)
        )
        steps, width = steps - model.kernel - model.pool + 2, filters
    for kind in model.layers:
        if kind == "dense":
            activation = nn.ReLU() if model.activation[0] == "relu" else nn.Sigmoid()
            body.append(nn.Sequential(nn.Flatten(), nn.Linear(steps * width, model.units), activation))
        else:
            body.append(getattr(nn, kind.upper())(width, model.units, batch_first=True))
        width = model.units
    head = nn.Linear(width, 1)

    def run(batch):
        batch = convolutions(batch.mT).mT
        for layer in body:
            batch = layer(batch)[0] if isinstance(layer, nn.RNNBase) else layer(batch)
        return head(batch[:, -1] if batch.ndim == 3 else batch)

    weights = nn.ModuleList([convolutions, body, head]).parameters()
    adam = torch.optim.Adam(weights, model.learning_rate, fused=True)
    for _ in range(model.epochs):
        for batch in torch.randperm(len(x)).split(model.batch_size):
            adam.zero_grad()
            nn.functional.mse_loss(run(x[batch]), y[batch]).backward()
            adam.step()
    return run(everything).detach().numpy()


def with_peer(fit, file, epochs):
    past, training, _ = record(file)
    jobs = [(replace(model, epochs=epochs), values, training) for model in MODELS for values in past.values]
    with ProcessPoolExecutor(cores(), get_context("spawn")) as pool:
        assert all(np.isfinite(found).all() for found in pool.map(fit, *zip(*jobs, strict=True)))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", nargs="?", default=SHARED / "data/papers/weifang.csv")
    parser.add_argument("--epochs", type=int, default=200)
    parser.add_argument("--peers", default="keras,keras-cached,torch")
    parser.add_argument("--only", choices=["stationcast", "keras", "torch"], help="run this one, untimed")
    args = parser.parse_args()
    if args.only == "stationcast":
        return with_stationcast(args.file, args.epochs)
    if args.only:
        return with_peer({"keras": keras_fit, "torch": torch_fit}[args.only], args.file, args.epochs)

    def timed(tool, epochs=args.epochs):
        return measure(sys.executable, "-m", __spec__.name, args.file, "--only", tool, "--epochs", epochs)

    with tempfile.TemporaryDirectory() as cache:
        os.environ |= {"JAX_COMPILATION_CACHE_DIR": cache, "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
        cold, warm = timed("stationcast"), timed("stationcast")
        print(f"stationcast, cold cache {cold}\nstationcast, warm cache {warm}", flush=True)
        for peer in filter(None, args.peers.split(",")):
            os.environ["JAX_ENABLE_COMPILATION_CACHE"] = str(peer == "keras-cached")
            if peer == "keras-cached":
                timed("keras", epochs=1)
            cost = timed(peer.removesuffix("-cached"))
            over_warm, over_cold = cost.seconds / warm.seconds, cost.seconds / cold.seconds
            print(f"{peer:23} {cost}  {over_warm:.1f}x our warm run, {over_cold:.1f}x our cold", flush=True)
    return None


if __name__ == "__main__":
    main()
