"""Recurrent layers. Gates are laid out as in PyTorch, and the GRU resets after its matrix product."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeAlias

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from stationcast.models.nets.blocks import TRANSFER, Dense, sigmoid

State: TypeAlias = tuple[Array, ...]
"""The output first, then any memory."""
Step: TypeAlias = Callable[[Array, Array, State], State]
Tape: TypeAlias = tuple[Array, Array, Array, State]


def _rnn(activation: str, fed: Array, recalled: Array, _state: State) -> State:
    return (TRANSFER[activation](fed + recalled),)


def _gru(activation: str, fed: Array, recalled: Array, state: State) -> State:
    (reset, update, new), (old_reset, old_update, old) = jnp.split(fed, 3, -1), jnp.split(recalled, 3, -1)
    keep = sigmoid(update + old_update)
    return (keep * state[0] + (1 - keep) * TRANSFER[activation](new + sigmoid(reset + old_reset) * old),)


def _lstm(activation: str, fed: Array, recalled: Array, state: State) -> State:
    admit, keep, new, show = jnp.split(fed + recalled, 4, -1)
    memory = sigmoid(keep) * state[1] + sigmoid(admit) * TRANSFER[activation](new)
    return sigmoid(show) * TRANSFER[activation](memory), memory


class _Cell(NamedTuple):
    step: Callable[[str, Array, Array, State], State]
    biases: tuple[float, ...]
    states: int


# The LSTM's forget gate starts open.
_CELLS = {
    "rnn": _Cell(_rnn, (0,), 1),
    "gru": _Cell(_gru, (0, 0, 0), 1),
    "lstm": _Cell(_lstm, (0, 1, 0, 0), 2),
}


class Recurrent(eqx.Module):
    """An RNN, GRU or LSTM from a zero state. Gives every step's output, or with `last` the final one."""

    feed: Dense
    recall: ArrayLike
    kind: str = eqx.field(static=True)
    activation: str = eqx.field(static=True)
    last: bool = eqx.field(static=True)

    def __init__(
        self, rng: np.random.Generator, kind: str, inputs: int, units: int, activation: str, *, last: bool
    ) -> None:
        biases = np.repeat(np.array(_CELLS[kind].biases, float), units)
        self.feed = eqx.tree_at(lambda dense: dense.bias, Dense(rng, inputs, len(biases)), biases)
        self.recall = rng.uniform(-1, 1, (units, len(biases))) / np.sqrt(units)
        self.kind, self.activation, self.last = kind, activation, last

    def __call__(self, x: Array) -> Array:
        cell = _CELLS[self.kind]
        outputs = _recur(partial(cell.step, self.activation), cell.states, self.recall, self.feed(x))
        return outputs[-1] if self.last else outputs


class Bidirectional(eqx.Module):
    """Two layers that read the window from either end. The window holds only the past, so neither leaks."""

    forward: Recurrent
    backward: Recurrent

    def __call__(self, x: Array) -> Array:
        back = self.backward(x[::-1])
        return jnp.concatenate([self.forward(x), back if self.backward.last else back[::-1]], axis=-1)


def _forward(step: Step, states: int, recall: Array, fed: Array) -> tuple[Array, Tape]:
    def advance(state: State, one: Array) -> tuple[State, tuple[Array, Array, State]]:
        recalled = state[0] @ recall
        after = step(one, recalled, state)
        return after, (after[0], recalled, state)

    start = (jnp.zeros((fed.shape[1], len(recall)), fed.dtype),) * states
    outputs, recalled, before = jax.lax.scan(advance, start, fed)[1]
    return outputs, (recall, fed, recalled, before)


def _backward(step: Step, states: int, tape: Tape, wanted: Array) -> tuple[Array, Array]:
    """Backpropagation through time with the weights' gradient as one product after the loop.

    JAX's own rule adds up a small product at every step, and stores every gate on the way forward.
    """
    recall, fed, recalled, before = tape
    transposed = recall.T

    def retreat(later: State, one: tuple[Array, Array, Array, State]) -> tuple[State, tuple[Array, Array]]:
        by_fed, by_recalled, by_state = jax.vjp(step, *one[1:])[1]((later[0] + one[0], *later[1:]))
        return (by_state[0] + by_recalled @ transposed, *by_state[1:]), (by_fed, by_recalled)

    end = (jnp.zeros_like(wanted[0]),) * states
    by_fed, by_recalled = jax.lax.scan(retreat, end, (wanted, fed, recalled, before), reverse=True)[1]
    return before[0].reshape(-1, len(recall)).T @ by_recalled.reshape(-1, recall.shape[1]), by_fed


@partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def _recur(step: Step, states: int, recall: Array, fed: Array) -> Array:
    return _forward(step, states, recall, fed)[0]


_recur.defvjp(_forward, _backward)
