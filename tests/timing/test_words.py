import random
from itertools import pairwise

import numpy as np
import pytest
import torch
from torch.nn.utils.rnn import pad_sequence

from tests.media import RATE, TEXTS, music, noise, silence, speech
from whisperapp import Tokenizer
from whisperapp.audio.mel import log_mel
from whisperapp.models.checkpoint import Checkpoint
from whisperapp.models.operations import Operations
from whisperapp.models.whisper import Whisper
from whisperapp.timing import words as timing
from whisperapp.timing.heads import KNOWN, choose_heads

TRAIN = " " + TEXTS["short"]


@pytest.fixture(scope="module")
def parts():
    checkpoint = Checkpoint("tiny")
    model = Whisper(checkpoint.weights(), checkpoint.dimensions, Operations(torch.device("cpu"), torch.float32))
    return model, Tokenizer(checkpoint), checkpoint.alignment_heads


@pytest.fixture(scope="module")
def time_words(parts):
    """Times given segments, as text or as tokens, in each of some (samples, segments) windows."""
    model, tokenizer, _ = parts

    def time_words(*windows, language="en"):
        cache, utterances = model.decoder.new_cache(len(windows)), []
        for slot, (samples, texts) in enumerate(windows):
            mel = log_mel(torch.from_numpy(samples)[None], model.dimensions.mel_bins)
            model.decoder.fill_cross_kv(model.encoder(mel, keep=len(samples) // 320 + 50), cache, [slot])
            segments = [tokenizer.encode(text) if isinstance(text, str) else text for text in texts]
            spans, logprobs = [(0, len(samples) / RATE)] * len(texts), [[-0.1] * len(ids) for ids in segments]
            utterances.append(timing.Utterance(samples, None, language, "transcribe", segments, spans, logprobs))
        opening = tokenizer.start(language, timestamps=False)
        rows = [torch.tensor(sum(each.segments, opening)) for each in utterances]
        tokens, frames = pad_sequence(rows, batch_first=True), [each.frames for each in utterances]
        cursor = model.decoder.from_start(range(len(rows)), tokens.shape[1])
        attention = choose_heads(*parts).attention(model, cache, tokens, cursor, frames).numpy()
        return [
            timing.time_words(each, own[len(opening) - 1 : len(row) - 1, : each.frames], tokenizer)
            for each, own, row in zip(utterances, attention, rows, strict=True)
        ]

    return time_words


def words_of(transcript):
    return [word for segment in transcript.segments for word in segment.words]


def spans(words):
    return np.array([(word.start, word.end) for word in words])


def sound_edges(samples):
    return np.flatnonzero(np.abs(samples) > 0.03 * np.abs(samples).max())[[0, -1]] / RATE


def test_words_start_and_end_with_the_sound(tiny):
    words = words_of(tiny.transcribe(np.r_[silence(1), speech("short"), silence(1)], word_timestamps=True))
    assert "".join(word.word for word in words) == TRAIN
    assert [words[0].start, words[-1].end] == pytest.approx(1 + sound_edges(speech("short")), abs=0.1)
    assert all(0.3 < word.probability <= 1 for word in words)


@pytest.mark.parametrize("filler", [silence(3), noise(3, 0.01), music(3)], ids=["silence", "noise", "music"])
def test_no_word_spans_a_pause_in_the_middle_of_a_sentence(time_words, filler):
    [[plain]] = time_words((speech("short"), [TRAIN]))
    cut = round(plain[5].start * RATE)  # Before "early".
    [[paused]] = time_words((np.insert(speech("short"), cut, filler), [TRAIN]))
    assert spans(paused) == pytest.approx(spans(plain) + 3 * (np.arange(len(plain)) >= 5)[:, None], abs=0.15)


def test_folded_padding_gives_the_same_times(tiny):
    folded, full = (tiny.transcribe(speech("short"), word_timestamps=True, fold_padding=fold) for fold in (True, False))
    assert spans(words_of(folded)) == pytest.approx(spans(words_of(full)), abs=0.061)


def test_two_models_agree_on_the_times(tiny, tiny_en):
    ours, theirs = (words_of(model.transcribe(speech("short"), word_timestamps=True)) for model in (tiny, tiny_en))
    assert np.abs(spans(ours) - spans(theirs)).mean() < 0.03


def test_a_window_is_timed_alike_alone_and_in_a_batch(time_words):
    windows = [(speech("short"), [TRAIN]), (speech("thanks"), [" Thank", " you."])] * 2
    assert time_words(*windows) == [*time_words(windows[0]), *time_words(windows[1])] * 2


def test_the_heads_of_a_checkpoint_that_names_none_are_found(parts):
    model, tokenizer, _ = parts
    found, known = choose_heads(model, tokenizer, []), KNOWN[384, 4, 51865]
    assert found is not known
    assert found.behind == known.behind
    assert len(set(found.ahead) ^ set(known.ahead)) <= 1
    assert found.lag == pytest.approx(known.lag, abs=0.5)


def test_a_translation_is_spread_over_the_speech(tiny):
    words = words_of(tiny.transcribe(speech("german"), language="de", task="translate", word_timestamps=True))
    assert [words[0].start, words[-1].end] == pytest.approx(sound_edges(speech("german")), abs=0.5)
    assert np.median(np.diff(spans(words))) > 0.12


@pytest.mark.parametrize(
    ("language", "text"),
    [("ja", "鬱陶しい天気ですね。"), ("zh", "饕餮盛宴开始了"), ("th", "สภาพอากาศ"), ("da", " Æblegrød på øen")],
)
def test_characters_that_take_several_tokens_stay_whole(time_words, language, text):
    [[words]] = time_words((speech("short"), [text]), language=language)
    assert len(words) > 1
    assert "".join(word.word for word in words) == text


@pytest.mark.parametrize("seed", range(8))
def test_any_tokens_on_any_sound_give_ordered_words_inside_it(parts, time_words, seed):
    rng, tokenizer = random.Random(seed), parts[1]
    samples = rng.choice([speech("short"), silence(3), noise(3)])[: [200, 1600, 40_000, 40_123][seed % 4]]
    segments = [[rng.randrange(rng.choice([256, 50_000])) for _ in range(rng.choice([0, 1, 3, 60]))] for _ in range(4)]
    [timed] = time_words((samples, segments))
    assert ["".join(word.word for word in words) for words in timed] == tokenizer.decode_batch(segments)
    words = [word for words in timed for word in words]
    assert all(0 <= word.start < word.end <= len(samples) / RATE for word in words)
    assert all(a.end <= b.start for a, b in pairwise(words))
