"""How probable it is that each cue has the right offset.

The best chain takes no cut that it cannot prove, so it carries an offset on through speech that tells little. Here all
paths are summed instead, by the forward-backward algorithm. Once a file shows one cut, others become likely too.
"""

import numpy as np

from .activity import EXCERPT_SECONDS
from .chain import Chain
from .pattern import STEP

HAS_CUTS = 0.002  # The prior odds that a file has cuts all through,
CUT_RATE = 0.2  # and then the probability of one between two excerpts.
SHORT_CUT = 8  # Steps. Above this length, cuts get rarer in proportion.
MARGIN = round(60 / STEP)  # Steps beyond the chain's own offsets that are considered.
TOLERANCE = 2  # Steps by which an offset may be off and still be right.


def probability_right(chain: Chain, middles: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """For cues in order, given each one's offset and the time in the recording where that puts its middle."""
    times = chain.lattice.times
    nearest = np.interp(times, middles, np.arange(len(middles))).round().astype(int)
    distances = np.abs(times - middles[nearest])
    rows = np.flatnonzero(distances <= max(EXCERPT_SECONDS / 2, distances.min()))
    chosen = (-offsets[nearest[rows]] / chain.pace / STEP).round().astype(int)
    shifts = np.arange(chosen.min() - MARGIN, chosen.max() + MARGIN + 1)
    posterior = _posterior(chain.lattice.shifted(rows, chain.pace, shifts))
    near = (chosen - shifts[0])[:, None] + np.arange(-TOLERANCE, TOLERANCE + 1)
    return np.interp(middles, times[rows], np.take_along_axis(posterior, near, axis=1).sum(axis=1))


def _posterior(scores: np.ndarray) -> np.ndarray:
    """From log likelihoods [excerpts, shifts] to the probability of each shift at each excerpt."""
    likelihoods = np.exp(scores)
    forward, log_with_cuts = _forward(likelihoods)
    with_cuts = forward * likelihoods * _forward(likelihoods[::-1])[0][::-1]
    with_cuts /= with_cuts.sum(axis=1, keepdims=True)
    log_uncut = scores.sum(axis=0) - np.log(scores.shape[1])  # One hypothesis for each shift.
    log_weights = np.append(log_uncut, log_with_cuts + np.log(HAS_CUTS))
    weights = np.exp(log_weights - np.logaddexp.reduce(log_weights)).astype(np.float32)
    return weights[:-1] + weights[-1] * with_cuts


def _forward(likelihoods: np.ndarray) -> tuple[np.ndarray, float]:
    """Each shift's probability given the excerpts before, and the log likelihood of all excerpts."""
    count = likelihoods.shape[1]
    jumps = 1 / (np.minimum(np.arange(count), count - np.arange(count)) + SHORT_CUT)
    transition = 1 - CUT_RATE + CUT_RATE * np.fft.rfft(jumps / jumps.sum())
    priors, prior, log_total = np.empty_like(likelihoods), np.full(count, 1 / count), 0.0
    for index, row in enumerate(likelihoods):
        priors[index], joint = prior, prior * row
        log_total += np.log(joint.sum())
        prior = np.fft.irfft(np.fft.rfft(joint / joint.sum()) * transition, count)
    return priors, log_total
