"""Made-up transcripts and cues."""

import random

import numpy as np

from whisperapp import Segment, Transcript, Word
from whisperapp.text.words import split_words


def heard(*sentences, language="en"):
    """A transcript in which each word takes 0.3 s, and sentences are 1 s apart."""
    segments, time = [], 1.0
    for text in sentences:
        texts = split_words(text if language == "zh" else f" {text}")
        words = [Word(word, time + 0.3 * i, time + 0.3 * (i + 1), 0.9) for i, word in enumerate(texts)]
        segments.append(Segment(time, words[-1].end, "".join(texts), words=words, language=language))
        time = words[-1].end + 1
    return Transcript(segments, language, time)


def words_of(transcript):
    return [word for segment in transcript.segments for word in segment.words]


def spans(items):
    return np.array([(each.start, each.end) for each in items])


def invented_sentences(count, seed):
    rng = random.Random(seed)
    vocabulary = ["".join(rng.choices("aaeeiioubcdfghklmnprsstt", k=rng.randint(2, 8))) for _ in range(800)]
    return [" ".join(rng.choices(vocabulary, k=rng.randint(5, 14))).capitalize() + "." for _ in range(count)]


def garbled(sentence, rng):
    words = [word if rng.random() > 0.15 else word[::-1] for word in sentence.split()]
    return " ".join(word for i, word in enumerate(words) if i in (0, len(words) - 1) or rng.random() > 0.04)


def cues_at(times, texts=None):
    texts = texts or [f"Línea número {index}." for index in range(len(times))]
    return [Segment(start, end, f" {text}") for (start, end), text in zip(np.array(times).tolist(), texts, strict=True)]


def phrases(seconds, seed):
    """Spans of speech with pauses between them, now and then a long one."""
    rng = np.random.default_rng(seed)
    count = int(seconds / 3)
    pauses = np.where(rng.random(count) < 0.05, rng.uniform(3, 25, count), rng.uniform(0.25, 1.2, count))
    times = np.cumsum(np.stack([pauses, rng.uniform(0.8, 5, count)], axis=1)).reshape(-1, 2) + 2
    return times[times[:, 1] < seconds].round(3)
