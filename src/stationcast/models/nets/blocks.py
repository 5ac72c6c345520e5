"""The layers. Each takes a whole batch, as a sequence [time, batch, channel] or as [batch, feature].

Time comes first so that a step of a recurrent layer is one contiguous block. Weights start as NumPy arrays,
because drawing them with JAX would compile a program for every shape.
"""

from collections.abc import Callable
from functools import reduce

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike


def sigmoid(x: Array) -> Array:
    # XLA vectorises tanh without the division and exponential of the usual form.
    return 0.5 * jnp.tanh(0.5 * x) + 0.5


TRANSFER: dict[str, Callable[[Array], Array]] = {
    "sigmoid": sigmoid,
    "tanh": jnp.tanh,
    "linear": lambda x: x,
    "relu": jax.nn.relu,
}


class Dense(eqx.Module):
    """Acts on the last axis, so on a sequence it is a time-distributed layer. Glorot's initial weights."""

    weight: ArrayLike
    bias: ArrayLike
    activation: str = eqx.field(static=True)

    def __init__(self, rng: np.random.Generator, inputs: int, units: int, activation: str = "linear") -> None:
        self.weight = rng.uniform(-1, 1, (inputs, units)) * np.sqrt(6 / (inputs + units))
        self.bias = np.zeros(units)
        self.activation = activation

    def __call__(self, x: Array) -> Array:
        rows = x.reshape(-1, x.shape[-1]) @ self.weight + self.bias
        return TRANSFER[self.activation](rows).reshape(*x.shape[:-1], -1)


class Convolution(eqx.Module):
    """Without padding, at stride 1. At these sizes one matrix product beats XLA's convolution."""

    dense: Dense
    kernel: int = eqx.field(static=True)

    def __init__(self, rng: np.random.Generator, inputs: int, filters: int, kernel: int) -> None:
        self.dense = Dense(rng, kernel * inputs, filters)
        self.kernel = kernel

    def __call__(self, x: Array) -> Array:
        return self.dense(jnp.concatenate(_shifts(x, self.kernel), axis=-1))


class MaxPool(eqx.Module):
    """Without padding, at stride 1."""

    size: int = eqx.field(static=True)

    def __call__(self, x: Array) -> Array:
        return reduce(lambda best, other: jnp.where(other > best, other, best), _shifts(x, self.size))


class Relu(eqx.Module):
    def __call__(self, x: Array) -> Array:
        return jax.nn.relu(x)


class BatchNorm(eqx.Module):
    """Normalises each channel by the `mean` and `variance` that `measure` took, which are not learnt."""

    scale: ArrayLike
    shift: ArrayLike
    mean: ArrayLike
    variance: ArrayLike

    def __init__(self, channels: int) -> None:
        self.scale, self.shift = np.ones(channels), np.zeros(channels)
        self.mean, self.variance = np.zeros(channels), np.ones(channels)

    def measure(self, x: Array) -> "BatchNorm":
        return eqx.tree_at(lambda norm: (norm.mean, norm.variance), self, (x.mean((0, 1)), x.var((0, 1))))

    def __call__(self, x: Array, *, training: bool = False) -> Array:
        norm = self.measure(x) if training else jax.lax.stop_gradient(self)
        return (x - norm.mean) * jax.lax.rsqrt(norm.variance + 1e-5) * self.scale + self.shift


class Flatten(eqx.Module):
    def __call__(self, x: Array) -> Array:
        return x.swapaxes(0, 1).reshape(x.shape[1], -1)


class Attention(eqx.Module):
    """A mean over time, weighted by a learnt score of each step (additive attention)."""

    project: Dense
    query: ArrayLike

    def __init__(self, rng: np.random.Generator, inputs: int, units: int) -> None:
        self.project = Dense(rng, inputs, units, "tanh")
        self.query = rng.normal(size=units) / np.sqrt(units)

    def __call__(self, x: Array) -> Array:
        shares = jax.nn.softmax(self.project(x) @ self.query, axis=0)
        return (shares[..., None] * x).sum(axis=0)


class Embedding(eqx.Module):
    """A projection of each step, plus a learnt vector for its position."""

    project: Dense
    position: ArrayLike

    def __init__(self, rng: np.random.Generator, steps: int, inputs: int, units: int) -> None:
        self.project = Dense(rng, inputs, units)
        self.position = 0.1 * rng.normal(size=(steps, 1, units))

    def __call__(self, x: Array) -> Array:
        return self.project(x) + self.position


class Encoder(eqx.Module):
    """A transformer block that normalises before each part. With `last` it works out only the last step."""

    query: Dense
    key_value: Dense
    merge: Dense
    widen: Dense
    narrow: Dense
    heads: int = eqx.field(static=True)
    last: bool = eqx.field(static=True)

    def __init__(self, rng: np.random.Generator, units: int, heads: int, *, last: bool) -> None:
        self.query, self.key_value = Dense(rng, units, units), Dense(rng, units, 2 * units)
        self.merge = Dense(rng, units, units)
        self.widen, self.narrow = Dense(rng, units, 2 * units, "relu"), Dense(rng, 2 * units, units)
        self.heads, self.last = heads, last

    def __call__(self, x: Array) -> Array:
        asked = slice(-1 if self.last else 0, None)
        normal = _layer_norm(x)
        parts = (self.query(normal[asked]), *jnp.split(self.key_value(normal), 2, axis=-1))
        query, key, value = (part.reshape(*part.shape[:2], self.heads, -1) for part in parts)
        scores = jnp.einsum("qbhd,kbhd->bhqk", query, key) / np.sqrt(key.shape[-1])
        mixed = jnp.einsum("bhqk,kbhd->qbhd", jax.nn.softmax(scores), value)
        x = x[asked] + self.merge(mixed.reshape(*mixed.shape[:2], -1))
        x = x + self.narrow(self.widen(_layer_norm(x)))
        return x[0] if self.last else x


def _layer_norm(x: Array) -> Array:
    """Without a scale and shift of its own: the dense layer after it has both."""
    return (x - x.mean(-1, keepdims=True)) * jax.lax.rsqrt(x.var(-1, keepdims=True) + 1e-5)


def _shifts(x: Array, count: int) -> list[Array]:
    return [x[first : len(x) - count + 1 + first] for first in range(count)]
