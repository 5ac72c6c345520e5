"""A network as a chain of blocks. Outside this module its weights are one flat vector.

One vector makes an optimiser's update a single fused loop, and is what the second-order trainers need.
The order of the blocks' fields is therefore part of the saved format.
"""

from functools import lru_cache

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from stationcast.models.nets import blocks
from stationcast.models.nets.recurrent import Bidirectional, Recurrent
from stationcast.models.nets.settings import RECURRENT, Architecture


class Network(eqx.Module):
    layers: tuple

    def __call__(self, windows: Array, *, training: bool = False) -> Array:
        """Outputs [batch, output] from windows [batch, time, channel]."""
        x = windows.swapaxes(0, 1)
        for layer in self.layers:
            x = layer(x, training=training) if isinstance(layer, blocks.BatchNorm) else layer(x)
        return x

    def measure(self, windows: Array) -> "Network":
        """The same network with its batch normalisation fixed to the statistics of these windows."""
        x, layers = windows.swapaxes(0, 1), []
        for layer in self.layers:
            layers.append(layer.measure(x) if isinstance(layer, blocks.BatchNorm) else layer)
            x = layers[-1](x)
        return Network(tuple(layers))


def build(shape: Architecture, rng: np.random.Generator) -> Network:
    layers: list[eqx.Module] = []
    steps, width = shape.window, shape.channels
    for filters in shape.filters:
        normalise = [blocks.BatchNorm(filters)] if shape.batch_norm and not layers else []
        layers += [blocks.Convolution(rng, width, filters, shape.kernel), blocks.MaxPool(shape.pool)]
        layers += [*normalise, blocks.Relu()]
        steps, width = steps - shape.kernel - shape.pool + 2, filters

    # `steps` falls to 0 once a layer has summed up the sequence.
    following = [*(kind for kind, _ in shape.layers[1:]), "sequence" if shape.time_distributed else "dense"]
    for (kind, activation), after in zip(shape.layers, following, strict=False):
        last = after == "dense"
        if kind == "dense":
            layers += _dense(rng, steps, width, shape.units, activation)
            steps, width = 0, shape.units
        elif kind == "attention":
            layers.append(blocks.Attention(rng, width, shape.units))
            steps = 0
        elif kind in RECURRENT:
            ways = [
                Recurrent(rng, kind.removeprefix("bi"), width, shape.units, activation, last=last)
                for _ in range(2 if kind.startswith("bi") else 1)
            ]
            layers.append(Bidirectional(*ways) if len(ways) == 2 else ways[0])
            steps, width = 0 if last else steps, len(ways) * shape.units
        else:
            if not (layers and isinstance(layers[-1], blocks.Encoder)):
                layers.append(blocks.Embedding(rng, steps, width, shape.units))
            layers.append(blocks.Encoder(rng, shape.units, shape.heads, last=last))
            steps, width = 0 if last else steps, shape.units

    if shape.time_distributed:
        layers.append(blocks.Dense(rng, width, shape.time_distributed))
        width = shape.time_distributed
    return Network((*layers, *_dense(rng, steps, width, shape.outputs, shape.output_activation)))


def _dense(rng: np.random.Generator, steps: int, width: int, units: int, activation: str) -> list[eqx.Module]:
    dense = blocks.Dense(rng, max(steps, 1) * width, units, activation)
    return [blocks.Flatten(), dense] if steps else [dense]


def initial(shape: Architecture, rng: np.random.Generator, *, silent: bool = False) -> np.ndarray:
    """Random weights. A `silent` network's output layer is zero, so it starts by changing nothing."""
    network = build(shape, rng)
    if silent:
        network = eqx.tree_at(lambda net: net.layers[-1].weight, network, replace_fn=np.zeros_like)
    return np.concatenate([leaf.ravel() for leaf in jax.tree.leaves(network)], dtype=np.float32)


@lru_cache(maxsize=64)
def _template(shape: Architecture) -> Network:
    return build(shape, np.random.default_rng(0))


def size(shape: Architecture) -> int:
    return sum(leaf.size for leaf in jax.tree.leaves(_template(shape)))


def assemble(shape: Architecture, weights: Array) -> Network:
    leaves, structure = jax.tree.flatten(_template(shape))
    parts = jnp.split(weights, np.cumsum([leaf.size for leaf in leaves])[:-1])
    return jax.tree.unflatten(
        structure, [part.reshape(leaf.shape) for part, leaf in zip(parts, leaves, strict=True)]
    )


def flatten(network: Network) -> Array:
    return jnp.concatenate([leaf.ravel() for leaf in jax.tree.leaves(network)])
