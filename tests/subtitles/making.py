"""Transcripts made from text, and FFmpeg as an independent reader."""

import os
import random
import re
import shutil
import subprocess

import pytest

from whisperapp import Segment, Transcript, Word
from whisperapp.text.words import split_words

needs_ffmpeg = pytest.mark.skipif(
    not shutil.which("ffmpeg") and not os.environ.get("CI"), reason="needs the ffmpeg binary as an independent reader"
)


def said(text, start=0.0, pace=0.06, language="en", **fields):
    """A segment spoken at `pace` seconds a character."""
    words, now = [], start
    for word in split_words(text, language):
        words.append(Word(word, round(now, 3), round(now := now + pace * len(word), 3), 0.9))
    return Segment(start, round(now, 3), text, words=words, **fields)


def transcript_of(*segments, language="en", **fields):
    return Transcript(list(segments), language, max(segment.end for segment in segments) + 5, **fields)


def ramble(seed, vocabulary, language="en", segments=12, speakers=(None,)):
    """Random words with uneven times and pauses."""
    draw, now, made = random.Random(seed), 0.0, []
    for _ in range(segments):
        words = []
        for text in draw.choices(vocabulary, k=draw.randint(1, 25)):
            now += draw.choice([0, 0, 0, 0, 0.02, 0.1, 0.4]) + (draw.random() < 0.02) * draw.uniform(0, 20)
            words.append(Word(text, round(now, 3), round(now := now + draw.uniform(0.08, 0.6), 3), 0.9))
        text = "".join(word.word for word in words)
        made.append(Segment(words[0].start, words[-1].end, text, words=words, speaker=draw.choice(speakers)))
    return transcript_of(*made, language=language)


def ffmpeg(*arguments):
    return subprocess.run(["ffmpeg", "-v", "error", *map(str, arguments)], capture_output=True, check=True).stdout


def read_back(path, stream="0:s:0"):
    """(start, end, text) of each cue, as FFmpeg shows it to a viewer: its text encoder drops all markup."""
    srt = ffmpeg("-i", path, "-map", stream, "-c:s", "text", "-f", "srt", "-").decode().replace("\r", "")
    cues = re.findall(r"^\d+\n([\d:,]+) --> ([\d:,]+)\n(.*?)\n\n", srt, re.MULTILINE | re.DOTALL)
    return [(_seconds(start), _seconds(end), text) for start, end, text in cues]


def _seconds(stamp):
    hours, minutes, rest = stamp.replace(",", ".").split(":")
    return int(hours) * 3600 + int(minutes) * 60 + float(rest)
