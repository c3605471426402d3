"""Give every phrase a speaker, from its own sound and its neighbours'."""

import math

import numpy as np

from .clustering import Clusters, find_voices
from .phrases import Phrase

SHARPNESS = 60.0  # From a weighted cosine to a log likelihood.
OVERLAPPED = 0.5  # What the sound of an overlapped phrase counts for.
LIKELIEST_CHANGE = 1.0  # A cap on the log odds of a change: even its strongest signs are often wrong.


def assign_speakers(phrases: list[Phrase], least: int, most: int) -> list[int]:
    """Each phrase's speaker, counted from 0 in the order of first speech."""
    voices = find_voices(phrases, least, most)
    each, reliable = Clusters.of(phrases), voices >= 0
    scores = SHARPNESS * each.vectors @ each[reliable].joined(voices[reliable]).centres.T
    scores[[phrase.overlapped for phrase in phrases]] *= OVERLAPPED
    changes = [phrase.change for phrase in phrases]
    path = best_path(scores, changes)
    if len(set(path)) < least:  # Each voice keeps its most typical phrase, as that many were asked for.
        for voice in range(scores.shape[1]):
            typical = np.where(voices == voice, scores[:, voice], -np.inf).argmax()
            scores[typical, np.arange(scores.shape[1]) != voice] = -np.inf
        path = best_path(scores, changes)
    order: dict[int, int] = {}
    return [order.setdefault(voice, len(order)) for voice in path]


def best_path(scores: np.ndarray, changes: list[float]) -> list[int]:
    """Viterbi, over [phrases, voices] log likelihoods and the log odds of a change before each phrase."""
    count = scores.shape[1]
    voices, other = np.arange(count), 1 - np.eye(count)
    totals, origins = scores[0].astype(float), np.zeros(scores.shape, np.int16)
    for index in range(1, len(scores)):
        steps = totals[:, None] + other * min(changes[index] - math.log(max(count - 1, 1)), LIKELIEST_CHANGE)
        origins[index] = steps.argmax(axis=0)
        totals = steps[origins[index], voices] + scores[index]
    path = [int(totals.argmax())]
    for origin in origins[:0:-1]:
        path.append(int(origin[path[-1]]))
    return path[::-1]
