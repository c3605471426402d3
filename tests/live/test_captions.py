import random
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from tests.media import RATE, TEXTS, music, noise, silence, speech, wer
from whisperapp import AudioError, OptionError, Segment, Transcript, Word
from whisperapp.live import captions as live_module
from whisperapp.live.captions import Live


class Dictation:
    """Stands in for a transcriber on sound whose samples are their own times, in thousands of seconds.

    It hears a word every 0.3 s while `speaks`, and on a simulated clock each pass takes `cost` seconds.
    """

    tokenizer = SimpleNamespace(encode=str.split)

    def __init__(self, speaks=lambda time: True, spell=lambda index: f" w{index}", cost=0.0):
        self.speaks, self.spell, self.cost = speaks, spell, cost
        self.clock, self.calls = 0.0, []

    def transcribe(self, samples, prefix=None, **options):
        start, duration = float(samples[0]) * 1000, len(samples) / RATE
        self.clock += self.cost
        self.calls.append((duration, options.get("language")))
        heard = [i for i in range(round(start / 0.3), int((start + duration) / 0.3)) if self.speaks(i * 0.3)]
        forced = [f" {word}" for word in (prefix or "").split()]
        texts = forced + [self.spell(index) for index in heard[len(forced) :]]
        words = [
            Word(text, max(i * 0.3 - start, 0), (i + 1) * 0.3 - start, 1) for text, i in zip(texts, heard, strict=True)
        ]
        return Transcript([Segment(0, duration, "".join(texts), words=words)], "en", duration, 0.9)

    def lags(self, seconds, monkeypatch, block=0.2):
        monkeypatch.setattr(live_module, "time", SimpleNamespace(perf_counter=lambda: self.clock))
        live, lags = Live(self), []
        for start in np.arange(0, seconds, block):
            self.clock = max(self.clock, start + block)
            captions = live.feed(
                np.full(round(block * RATE), start / 1000) + np.arange(round(block * RATE)) / RATE / 1000
            )
            lags += [(word.word, self.clock - word.end) for segment in captions.settled for word in segment.words]
        return lags


def run(live, samples, rate=RATE, block=0.5):
    step = round(block * rate)
    return [*(live.feed(samples[at : at + step], rate) for at in range(0, len(samples), step)), live.finish()]


def settled(captions):
    return [segment for each in captions for segment in each.settled]


def text_of(captions):
    return "".join(segment.text for segment in settled(captions))


@pytest.fixture
def unhurried(monkeypatch):
    """Passes come at fixed places in the audio, however busy the machine is."""
    monkeypatch.setattr(live_module, "HEADROOM", 0)


def test_text_settles_while_the_speaker_goes_on(tiny, unhurried):
    samples = np.r_[speech("medium"), silence(3)]
    captions = run(tiny.live(), samples)
    assert wer(TEXTS["medium"], text_of(captions)) < 0.1
    assert len(text_of(captions[:10]).split()) >= 8
    assert any(each.tentative for each in captions)
    assert not captions[-1].settled  # The pause settled the last words.
    segments = settled(captions)
    assert [segment.id for segment in segments] == list(range(len(segments)))
    assert all(segment.text == "".join(word.word for word in segment.words) for segment in segments)
    words = [word for segment in segments for word in segment.words]
    assert all(a.start < a.end <= b.start < len(samples) / RATE for a, b in pairwise(words))


def test_blocks_may_be_stereo_integer_tensors_at_another_rate(tiny):
    samples = torch.from_numpy((speech("short").repeat(3) * 32767).astype(np.int16))[:, None].repeat(1, 2)
    assert wer(TEXTS["short"], text_of(run(tiny.live(), samples, rate=48_000, block=1.01))) == 0


def test_one_huge_block_is_all_transcribed(tiny):
    samples = speech("long")[: 35 * RATE]
    assert wer(tiny.transcribe(samples).text, text_of(run(tiny.live(), samples, block=100))) < 0.03


def test_silence_noise_and_music_give_no_text_and_keep_the_clock(tiny, unhurried):
    segments = settled(run(tiny.live(), np.r_[silence(4), noise(4), music(4), speech("short")], block=1))
    assert wer(TEXTS["short"], "".join(segment.text for segment in segments)) == 0
    assert segments[0].start == pytest.approx(12.2, abs=0.25)


@pytest.mark.parametrize("cost", [0.1, 2.0])
def test_lag_and_buffer_stay_flat_through_non_stop_speech_even_with_a_slow_model(monkeypatch, cost):
    dictation = Dictation(cost=cost)
    words, lags = zip(*dictation.lags(600, monkeypatch), strict=True)
    assert list(words) == [f" w{index}" for index in range(len(words))]
    assert len(words) > 1980
    assert max(lags) < 2 + 3 * cost
    assert max(duration for duration, _ in dictation.calls) < 14 + 3 * cost


def test_the_buffer_stays_short_through_a_long_silence(monkeypatch):
    dictation = Dictation(speaks=lambda time: not 3 <= time < 297)
    assert [word for word, _ in dictation.lags(303, monkeypatch)][9:12] == [" w9", " w990", " w991"]
    assert max(duration for duration, _ in dictation.calls) < 14


def test_words_that_passes_never_agree_on_settle_all_the_same(monkeypatch):
    rng = random.Random(0)
    lags = Dictation(spell=lambda index: f" w{rng.randrange(10**9)}").lags(60, monkeypatch)
    assert len(lags) > 185
    assert max(lag for _, lag in lags) < 3.5


def test_settled_text_that_the_model_writes_again_is_not_repeated(monkeypatch):
    class Echo(Dictation):
        def transcribe(self, samples, prefix=None, **options):
            transcript = super().transcribe(samples, prefix, **options)
            crammed = [Word(f" {word}", 0, 0.01, 1) for word in (prefix or "").split()]
            transcript.segments.insert(0, Segment(0, 0.01, "".join(word.word for word in crammed), words=crammed))
            return transcript

    words = [word for word, _ in Echo().lags(30, monkeypatch)]
    assert len(words) > 90
    assert words == [f" w{index}" for index in range(len(words))]


def test_the_language_is_kept_once_it_is_sure(monkeypatch):
    dictation = Dictation()
    dictation.lags(10, monkeypatch)
    assert (dictation.calls[3][1], dictation.calls[-1][1]) == (None, "en")


@pytest.mark.parametrize(
    ("block", "rate", "error"),
    [
        (np.full(100, np.nan), RATE, AudioError),
        (b"bytes", RATE, AudioError),
        (silence(1), 0, AudioError),
        (silence(1), "fast", OptionError),
    ],
)
def test_a_bad_block_is_refused_and_the_stream_goes_on(tiny, block, rate, error):
    live = tiny.live()
    with pytest.raises(error):
        live.feed(block, rate)
    assert live.feed(np.zeros(0)).settled == []
    assert settled(run(live, speech("thanks"), block=9))[0].start < 0.5


@pytest.mark.parametrize(
    "options",
    [
        {"start": 3},
        {"prefix": "So"},
        {"language": "fr"},
        {"beams": 2},
        {"top_logprobs": 2},
        {"beam_size": 2, "n_best": 2},
        {"speakers": 2},
    ],
)
def test_unusable_options_are_refused_at_once(tiny_en, options):
    with pytest.raises(OptionError):
        tiny_en.live(**options)


def test_options_may_be_given_as_none(tiny):
    live = tiny.live(prefix=None, initial_prompt=None, language=None, temperature=None)
    assert wer(TEXTS["thanks"], text_of(run(live, speech("thanks"), block=9))) == 0


def test_a_turn_can_be_settled_while_the_stream_and_its_clock_go_on(tiny):
    live = tiny.live()
    turns = [settled([live.feed(speech(name)), live.flush()]) for name in ("short", "thanks")]
    assert [
        wer(TEXTS[name], "".join(each.text for each in turn))
        for name, turn in zip(("short", "thanks"), turns, strict=True)
    ] == [0, 0]
    assert turns[1][0].start >= len(speech("short")) / RATE


def test_a_finished_stream_takes_no_more(tiny):
    live = tiny.live()
    assert live.finish().settled == live.finish().settled == []
    with pytest.raises(OptionError, match="have ended"):
        live.feed(silence(1))
