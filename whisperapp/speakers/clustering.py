"""Find the voices among a recording's phrases, and so their number.

An embedding is its voice's direction plus noise, and the shorter the phrase, the more noise. So cosines are first
corrected for length. Two clusters are then two voices if they are much less alike than each is within itself, by more
than so little speech could show by chance. What is usual within a voice and between voices is measured on the
recording, since a poor microphone lowers the first, and a telephone line raises the second.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from .phrases import Phrase

HALF_NOISE = 1.1  # Seconds of speech whose embedding is half voice and half noise.
SHORTEST_RELIABLE = 0.5  # Seconds. A shorter phrase is not clustered, only assigned to a voice found from others.
USUAL_WITHIN, USUAL_BETWEEN = 0.8, 0.15  # Until the recording shows otherwise.
PRIOR = 4.0  # The weight of such expectations, in pairs of long phrases.
SURELY_SAME, SURELY_OTHER = 0.9, 0.65  # Likeness between clusters, as a share of that within them.
BOUNDARY = 0.68  # The threshold for one voice lies this far from the likeness of different voices towards 1.
NOISE = 0.14  # The standard error of likeness, at unit weight.
SAME_SOUND = 0.92  # A cosine that different words in one voice hardly reach.
REMEMBERED = 4096  # Phrases among which a replayed one is sought: two hours or so.
BLOCK = 256  # Clusters compared at once, which keeps time linear and memory flat.


def signal_in(seconds: np.ndarray) -> np.ndarray:
    """The expected cosine between a voice and the embedding of so much of its speech."""
    return np.sqrt(seconds / (seconds + HALF_NOISE))


@dataclass(frozen=True)
class Clusters:
    """Sums over each cluster's phrases. They give the mean likeness of all pairs, without the phrases."""

    vectors: np.ndarray  # [clusters, width]: weighted embeddings.
    sums: np.ndarray  # [clusters, 3]: the weight; then the product and the weight of each phrase paired with itself.

    @classmethod
    def of(cls, phrases: list[Phrase]) -> Self:
        """One for each phrase."""
        signal = signal_in(np.array([phrase.seconds for phrase in phrases]))
        scale = 0.6 * signal / (1 - 0.7 * signal**2)  # Signal over noise, some of which no length removes.
        vectors = np.stack([phrase.embedding for phrase in phrases]) * scale[:, None].astype(np.float32)
        return cls(vectors, np.stack([scale * signal, scale**2, (scale * signal) ** 2], axis=1))

    def __len__(self) -> int:
        return len(self.vectors)

    def __getitem__(self, chosen: slice | np.ndarray) -> Self:
        return type(self)(self.vectors[chosen], self.sums[chosen])

    @property
    def weights(self) -> np.ndarray:
        return self.sums[:, 0]

    @property
    def centres(self) -> np.ndarray:
        return self.vectors / np.linalg.norm(self.vectors, axis=1, keepdims=True).clip(min=1e-9)

    def joined(self, labels: np.ndarray) -> Self:
        """One cluster for each label that occurs, in the labels' order."""
        order = np.argsort(labels, kind="stable")
        firsts = np.unique(labels[order], return_index=True)[1]
        return type(self)(np.add.reduceat(self.vectors[order], firsts), np.add.reduceat(self.sums[order], firsts))


def find_voices(phrases: list[Phrase], least: int, most: int) -> np.ndarray:
    """Each phrase's voice, counted from 0; or -1 if it is no help in finding them: short, overlapped or replayed."""
    reliable = np.array([phrase.seconds >= SHORTEST_RELIABLE and not phrase.overlapped for phrase in phrases])
    reliable &= ~_replayed(np.stack([phrase.embedding for phrase in phrases]))
    if reliable.sum() < least:
        reliable[:] = True
    clusters = Clusters.of(phrases)
    # The more phrases there are, the further the worst outlier lies from its voice.
    margin = NOISE * math.sqrt(2 * math.log(reliable.sum() + 1))
    within = _likeness_within(clusters, reliable & np.array([phrase.change < 0 for phrase in phrases]), reliable)
    clusters = clusters[reliable]

    labels = _agglomerate(clusters, _MergeTest(within, margin, SURELY_SAME), BLOCK)
    parts = clusters.joined(labels)
    between = _likeness_between(parts, within)
    labels = _agglomerate(parts, _MergeTest(within, margin, between + BOUNDARY * (1 - between)), most)[labels]
    if labels.max() + 1 < least:
        labels = _agglomerate(clusters, _MergeTest(within, margin, math.inf), least)
    voices = np.full(len(phrases), -1)
    voices[reliable] = labels
    return voices


def _replayed(embeddings: np.ndarray) -> np.ndarray:
    """Which phrases are copies of an earlier one, as in a jingle. Many copies would look like a voice of their own."""
    found = np.zeros(len(embeddings), bool)
    for first in range(0, len(embeddings), BLOCK):
        since, block = max(first - REMEMBERED, 0), slice(first, first + BLOCK)
        alike = embeddings[block] @ embeddings[since : block.stop].T > SAME_SOUND
        found[block] = np.tril(alike, first - since - 1).any(axis=1)
    return found


def _likeness_within(phrases: Clusters, continuing: np.ndarray, reliable: np.ndarray) -> float:
    """The likeness within a voice, measured on neighbouring phrases that seem to be one turn."""
    later = np.flatnonzero(continuing[1:] & reliable[:-1]) + 1
    after, before = phrases[later], phrases[later - 1]
    likeness = ((after.vectors * before.vectors).sum() + USUAL_WITHIN) / (after.weights @ before.weights + 1)
    return max(float(likeness), USUAL_WITHIN / 2)


def _likeness_between(clusters: Clusters, within: float) -> float:
    """The likeness of clusters that are plainly different voices, as a share of that within a voice."""
    products, weights = clusters.vectors @ clusters.vectors.T / within, np.outer(clusters.weights, clusters.weights)
    different = (products < SURELY_OTHER * weights) & ~np.eye(len(clusters), dtype=bool)
    return min(float((products[different].sum() + PRIOR * USUAL_BETWEEN) / (weights[different].sum() + PRIOR)), 0.5)


@dataclass(frozen=True)
class _MergeTest:
    """Whether two clusters may be one voice."""

    within: float
    margin: float
    threshold: float

    def allows(self, products: np.ndarray, sums: np.ndarray) -> np.ndarray:
        weights, own_products, own_weights = sums.T
        within = (products.diagonal() - own_products + PRIOR * self.within) / (weights**2 - own_weights + PRIOR)
        # A cluster that is a mixture has little likeness within, and without a floor would swallow every other.
        scale = weights * np.sqrt(within.clip(0.9 * self.within, 1.2))
        error = np.sqrt(np.add.outer(1 / weights, 1 / weights))
        return products / np.outer(scale, scale) + self.margin * error > self.threshold


def _agglomerate(clusters: Clusters, test: _MergeTest, most: int) -> np.ndarray:
    """Labels from 0. Many clusters are first made fewer, block by block."""
    if len(clusters) <= BLOCK:
        return _merge(clusters, test, most)
    labels = np.empty(len(clusters), int)
    found = 0
    for first in range(0, len(clusters), BLOCK):
        block = slice(first, first + BLOCK)
        labels[block] = found + _merge(clusters[block], test, BLOCK // 2)
        found = labels[block].max() + 1
    return _agglomerate(clusters.joined(labels), test, most)[labels]


def _merge(clusters: Clusters, test: _MergeTest, most: int) -> np.ndarray:
    """Average linkage while the test allows it; then Ward's, which spares large clusters, until `most` are left."""
    products, sums = clusters.vectors @ clusters.vectors.T.astype(float), clusters.sums.copy()
    labels = np.arange(len(clusters))
    while len(sums) > 1:
        weights = sums[:, 0]
        likeness = products / np.outer(weights, weights)
        allowed = np.triu(test.allows(products, sums), 1)
        if allowed.any():
            merit = np.where(allowed, likeness, -np.inf)
        elif len(sums) > most:
            distances = np.add.outer(likeness.diagonal(), likeness.diagonal()) - 2 * likeness
            merit = np.where(np.tri(len(sums)), -np.inf, -distances / np.add.outer(1 / weights, 1 / weights))
        else:
            break
        kept, gone = np.unravel_index(merit.argmax(), merit.shape)
        products[kept] += products[gone]
        products[:, kept] += products[:, gone]
        sums[kept] += sums[gone]
        products, sums = np.delete(np.delete(products, gone, 0), gone, 1), np.delete(sums, gone, 0)
        labels = np.where(labels == gone, kept, labels - (labels > gone))
    return labels
