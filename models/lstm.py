"""The voice detector's recurrence. It cannot be shared among cores, and torch takes twice as long over it."""

import numpy as np
from numba.extending import register_jitable

from .jit import cached_jit

WIDTH = 128
ONE, TWO = np.float32(1), np.float32(2)
_LIMIT, _SIXTEENTH, _HALF, _TENTH, _CUBIC = np.array([17, 1 / 16, 1 / 2, 1 / 10, 1 / 120], np.float32)


@cached_jit
def run_lstm(inputs: np.ndarray, weights: np.ndarray, hidden: np.ndarray, cell: np.ndarray) -> np.ndarray:
    """inputs [k, 4 * WIDTH], already projected, and weights [WIDTH, 4 * WIDTH] -> the hidden states [k, WIDTH].

    Gates are in torch's order. `hidden` and `cell` are updated in place.
    """
    states, gates = np.empty((len(inputs), WIDTH), np.float32), np.empty(4 * WIDTH, np.float32)
    for step in range(len(inputs)):
        for j in range(4 * WIDTH):
            gates[j] = inputs[step, j]
        for k in range(0, WIDTH, 4):
            a, b, c, d = hidden[k], hidden[k + 1], hidden[k + 2], hidden[k + 3]
            for j in range(4 * WIDTH):
                gates[j] += a * weights[k, j] + b * weights[k + 1, j] + c * weights[k + 2, j] + d * weights[k + 3, j]
        for j in range(WIDTH):
            cell[j] = _sigmoid(gates[WIDTH + j]) * cell[j] + _sigmoid(gates[j]) * _tanh(gates[2 * WIDTH + j])
        for j in range(WIDTH):
            states[step, j] = hidden[j] = _sigmoid(gates[3 * WIDTH + j]) * _tanh(cell[j])
    return states


@register_jitable(error_model="numpy", forceinline=True)
def _sigmoid(x: np.float32) -> np.float32:
    """Within 1e-6, from a Padé form of exp(-x / 16). Unlike a call of `exp`, it can be vectorised."""
    y = min(max(x, -_LIMIT), _LIMIT) * _SIXTEENTH
    even, odd = ONE + y * y * _TENTH, y * (_HALF + y * y * _CUBIC)
    power = (even - odd) / (even + odd)
    for _ in range(4):
        power *= power
    return ONE / (ONE + power)


@register_jitable(forceinline=True)
def _tanh(x: np.float32) -> np.float32:
    return TWO * _sigmoid(TWO * x) - ONE
