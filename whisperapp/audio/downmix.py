"""A downmix that keeps the level of the loudest channel, whatever the others hold.

A plain mean cancels right = -left, and makes speech on one channel of six 16 dB quieter. Here the loudest channel is
the lead, and another's share is how much of the lead's signal it holds: 1 for a copy, -1 for an inverted one.
"""

import numpy as np

from .level import FRAME, STEADY, frame_levels

FADE = 320  # Samples over which the weights move to those of a new block.
TAKEOVER = 2.0  # Times the lead's energy that makes another channel the lead; equal ones must not swap at every block.
OPPOSED = -0.1  # A share below this is opposite polarity. Unrelated sounds stay nearer to zero.
SURROUND = 0.5  # Weight of the other channels beside a centre channel.


class Downmix:
    """One stream's mixer: [channels, n] -> [1, n]."""

    def __init__(self) -> None:
        self._lead = 0
        self._weights = np.zeros(0, np.float32)

    def __call__(self, samples: np.ndarray, centre: int | None = None) -> np.ndarray:
        if len(samples) == 1:
            return samples
        if len(samples) != len(self._weights):
            self._lead = 0
        before, self._weights = self._weights, self._weigh(samples, centre)
        mixed = np.einsum("c,cn->n", self._weights, samples)
        if len(before) == len(samples):
            head = samples[:, :FADE]
            mixed[:FADE] += np.einsum("c,cn->n", before - self._weights, head) * np.linspace(1, 0, head.shape[1])
        return mixed[None]

    def _weigh(self, samples: np.ndarray, centre: int | None) -> np.ndarray:
        sound = samples - samples.mean(axis=1, keepdims=True)
        energy = np.einsum("cn,cn->c", sound, sound)
        if energy.max() > TAKEOVER * energy[self._lead]:
            self._lead = int(energy.argmax())
        share = np.einsum("cn,n->c", sound, sound[self._lead]) / max(energy[self._lead], 1e-20)
        # A channel that opposes the lead is faded out. Inverting it would cancel whatever the two have in phase.
        weights = np.clip(1 + 2 * share, 0, 1)
        if centre is not None:
            weights[np.arange(len(weights)) != centre] *= SURROUND
        lead_weight = weights[self._lead]
        for channel in np.flatnonzero(share < OPPOSED):
            # If it also holds speech of its own, keep it, and add enough of the lead to cancel the opposed part.
            if _fluctuates(sound[channel] - share[channel] * sound[self._lead]):
                weights[channel] = lead_weight
                weights[self._lead] -= lead_weight * share[channel]
        return weights / max(weights @ share, lead_weight)


def _fluctuates(samples: np.ndarray) -> bool:
    """Speech does, and a channel's own hiss does not."""
    level = frame_levels(samples[: len(samples) // FRAME * FRAME])
    return len(level) > 1 and bool(np.ptp(np.percentile(level, [10, 98])) > STEADY)
