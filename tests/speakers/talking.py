"""A talk between the two synthetic voices, with known turns."""

from functools import cache

import numpy as np

from tests.media import RATE, speech


def sentences(name):
    """A file's sentences, without the silence around them."""
    samples = speech(name)
    loud = np.flatnonzero(np.abs(samples) > 0.02)
    runs = np.split(loud, np.flatnonzero(np.diff(loud) > 0.42 * RATE) + 1)
    return [samples[run[0] - 800 : run[-1] + 1600] for run in runs]


@cache
def talk():
    """The samples, longer than a window, and each turn's end and speaker. She says "Thank you" between two of his."""
    hers, his = sentences("long"), sentences("other")
    said = [hers[0], his[0], *sentences("thanks"), his[1], *hers[1:5], *sentences("names"), hers[5]]
    speakers = [1, 2, 1, 2, 1, 1, 1, 1, *[2] * len(sentences("names")), 1]
    return np.concatenate(said), list(zip(np.cumsum([len(each) / RATE for each in said]), speakers, strict=True))


def words(transcript):
    return [word for segment in transcript.segments for word in segment.words]


def wrongly_given(transcript, names=("Speaker 1", "Speaker 2")):
    return [
        word.word
        for segment in transcript.segments
        for word in segment.words
        if segment.speaker != next(names[who - 1] for end, who in talk()[1] if (word.start + word.end) / 2 < end)
    ]
