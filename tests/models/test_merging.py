import math

import numpy as np
import pytest
import torch

from tests.media import TEXTS, speech, wer
from tests.models.miniature import one_window
from whisperapp.engine.runner import ModelRunner
from whisperapp.models.merging import SCHEDULES, merge_frames


@pytest.mark.parametrize("seed", range(5))
def test_only_alike_neighbours_merge_and_each_frame_still_counts_once(seed):
    generator = torch.Generator().manual_seed(seed)
    repeats = 2 ** torch.randint(0, 3, (60,), generator=generator)
    distinct, padding = torch.randn(60, 256, generator=generator), torch.ones(9, 256)
    x = torch.cat([distinct.repeat_interleave(repeats, 0), padding])[None]
    audio = one_window(x)
    for _ in range(3):  # Four frames that are paired in the middle first take three rounds.
        audio = merge_frames(audio, padding=9, least=0.7)
    assert torch.equal(audio.features[0], torch.cat([distinct, padding]))
    assert torch.equal(audio.features[0, audio.places], x[0])
    assert audio.packing.bias.tolist() == pytest.approx([*map(math.log, repeats), *[0] * 9], abs=1e-6)


@pytest.fixture
def merged(monkeypatch):
    """For each window of 15 s or more that is encoded, whether its frames were merged."""
    flags, encode = [], ModelRunner.encode

    def watched(runner, sequences):
        flags.extend(each.merges for each in sequences.values() if len(each.samples) >= 15 * 16000)
        return encode(runner, sequences)

    monkeypatch.setitem(SCHEDULES, (4, 4), {1: 0.8, 4: 0.7})  # So that tiny is merged too.
    monkeypatch.setattr(ModelRunner, "encode", watched)
    return flags


def test_merged_frames_give_the_words_and_their_times(tiny, merged):
    quick, full = (
        tiny.transcribe(speech("long"), language="en", word_timestamps=True, fold_padding=fold)
        for fold in (True, False)
    )
    assert merged[0] and not merged[-1]
    assert wer(TEXTS["long"], quick.text) < wer(TEXTS["long"], full.text) + 0.03
    starts = [
        [(word.word, word.start) for segment in each.segments for word in segment.words] for each in (quick, full)
    ]
    errors = [
        min(abs(start - at) for other, at in starts[1] if other == word)
        for word, start in starts[0]
        if word in dict(starts[1])
    ]
    assert len(errors) > 140 and np.median(errors) < 0.025


def test_frames_are_merged_only_once_the_speech_is_known_to_be_english(tiny, merged):
    tiny.transcribe(speech("long"))
    assert merged[:2] == [False, True]
    merged.clear()
    tiny.transcribe(np.tile(speech("french"), 2), language="fr", temperature=0)
    assert merged and not any(merged)


def test_speech_over_noise_keeps_all_its_frames(tiny, merged):
    clear = speech("long")[: 25 * 16000]
    noise = np.random.default_rng(0).normal(0, clear.std() / 4, len(clear)).astype(np.float32)
    for samples in clear, clear + noise:
        tiny.transcribe(samples, language="en", temperature=0)
    assert merged == [True, False]
