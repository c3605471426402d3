import gc
import weakref
from dataclasses import replace

import numpy as np
import pytest

from tests.media import noise, silence, speech
from tests.speakers.talking import talk, words, wrongly_given
from whisperapp import AudioError
from whisperapp.options import Options
from whisperapp.speakers.known import name_known
from whisperapp.speakers.label import label_speakers
from whisperapp.speakers.phrases import LONGEST, change_odds, cut
from whisperapp.speakers.stage import SpeakerStage, parted
from whisperapp.transcript import Hypothesis, Segment, Transcript, Word
from whisperapp.windows.window import Window


@pytest.fixture(scope="module")
def plain(tiny):
    return tiny.transcribe(talk()[0], word_timestamps=True, language="en")


@pytest.fixture
def label(speaker_model):
    def label(transcript, audio=None, **options):
        audio = talk()[0] if audio is None else audio
        return label_speakers(transcript, audio, speaker_model, Options.parse(**{"speakers": "auto"} | options))

    return label


def window_of(samples, start=0.0):
    return Window(start, samples, np.full(len(samples) // 512 + 1, -20.0), None)


def test_every_word_goes_to_who_said_it(plain, label):
    labelled = label(plain)
    assert "Thank you" in labelled.text
    assert wrongly_given(labelled) == []
    assert (labelled.text, words(labelled)) == (plain.text, words(plain))
    assert [segment.id for segment in labelled.segments] == list(range(len(labelled.segments)))
    assert plain.speakers == []


def test_one_long_segment_without_punctuation_is_parted_by_sound(plain, label):
    bare = [replace(word, word=word.word.lower().rstrip(".,")) for word in words(plain)]
    whole = Segment(bare[0].start, bare[-1].end, "".join(word.word for word in bare), words=bare)
    labelled = label(replace(plain, segments=[whole]))
    assert len(labelled.segments) == 7
    assert wrongly_given(labelled) == []


def test_a_quiet_recording_has_the_same_speakers(plain, label):
    assert wrongly_given(label(plain, talk()[0] / 300)) == []


def test_one_voice_is_one_speaker(tiny, label):
    samples = speech("long")
    assert label(tiny.transcribe(samples, word_timestamps=True), samples).speakers == ["Speaker 1"]


def test_names_go_in_order_of_first_speech_and_are_never_shared(plain, label):
    assert wrongly_given(label(plain, speaker_names=["Ada"]), ("Ada", "Speaker 2")) == []
    assert label(plain, speaker_names=["Speaker 2"]).speakers == ["Speaker 2", "Speaker 3"]


def test_a_sample_names_the_speaker_with_its_voice_and_no_other(plain, label, speaker_model):
    labelled = label(plain)

    def named(samples):
        return name_known(labelled, talk()[0], speaker_model, samples).speakers

    assert named({"Eve": speech("french"), "Ada": speech("medium")}) == ["Ada", "Speaker 2"]
    assert named({"Speaker 2": speech("short")}) == ["Speaker 2", "Speaker 3"]
    with pytest.raises(AudioError, match="sample of 'Ada' has no speech"):
        named({"Ada": silence(3)})


def test_segments_without_word_times_are_labelled_whole(plain, label):
    labelled = label(replace(plain, segments=[replace(segment, words=[]) for segment in plain.segments]))
    assert len(labelled.segments) == len(plain.segments)
    assert labelled.speakers == ["Speaker 1", "Speaker 2"]


def test_an_edited_segment_keeps_its_text(plain, label):
    edited = Segment(0, plain.duration, " Corrected since.", words=words(plain))
    assert label(replace(plain, segments=[edited])).text == "Corrected since."


def test_no_speech_has_no_speakers(label):
    assert label(Transcript([], None, 2.0), noise(2), speakers=2).segments == []


def test_one_speaker_needs_no_network():
    stage, segments = SpeakerStage(None, Options.parse(speakers=1)), [Segment(0, 1, " Hello.")]
    assert stage.finish(stage.feed(window_of(noise(1)), segments))[0].speaker == "Speaker 1"


def test_text_is_passed_on_at_once_and_sound_is_let_go(speaker_model):
    stage, samples = SpeakerStage(speaker_model, Options.parse(speakers="auto")), noise(3)
    kept = weakref.ref(samples)
    assert stage.feed(window_of(samples), [Segment(0, 1, " Hello.")]) == [Segment(0, 1, " Hello.")]
    del samples
    gc.collect()
    assert kept() is None


def test_any_word_times_are_labelled(speaker_model):
    """Also words of no length, out of order or outside their window, and windows of a few samples."""
    random = np.random.default_rng(0)
    for seconds in (0.01, 0.3, 1.6, 2.1, 10.1):
        stage, segments = SpeakerStage(speaker_model, Options.parse(speakers=(2, 3))), []
        for start in (5.0, 20.0):
            times = start + random.uniform(-0.5, seconds + 0.5, 4)
            said = [Word(" no.", time, time + random.choice([0, 0.2]), 1.0) for time in times]
            segments += stage.feed(window_of(noise(seconds), start), [Segment(0, 30, " no." * 4, words=said)])
        labelled = Transcript(stage.finish(segments), "en", 30)
        assert labelled.text == " ".join(["no."] * 8)
        assert all(segment.speaker for segment in labelled.segments)


def test_phrases_hold_every_word_once_and_are_short():
    random = np.random.default_rng(0)
    for count in random.integers(1, 120, 50):
        spans = np.cumsum(random.uniform(0, 0.4, 2 * count)).reshape(-1, 2)
        phrases = list(cut(spans, random.normal(-6, 2, count)))
        assert [index for first, stop in phrases for index in range(first, stop)] == list(range(count))
        assert all(spans[stop - 1, 1] - spans[first, 0] <= LONGEST for first, stop in phrases)


@pytest.mark.parametrize("texts", [(" so", " so,", " so."), ("好", "好，", "好。"), (" نعم", " نعم،", " نعم؟")])
def test_punctuation_makes_a_change_likelier_in_any_script(texts):
    none, clause, sentence = (change_odds(Word(text, 0, 1, 1), Word(" a", 1, 2, 1), 0.5) for text in texts)
    assert none < clause < sentence


@pytest.mark.parametrize("texts", [[" Ready?", " Absolutely.", " Good", " then."], ["準備", "は？", "鬱陶しい", "。"]])
def test_parts_have_their_own_tokens(tiny, texts):
    tokenizer, text = tiny.tokenizer, "".join(texts)
    tokens = [tokenizer.token_to_id("<|notimestamps|>") + 1, *tokenizer.encode(text)]
    said = [Word(word, index, index + 0.5, 1.0) for index, word in enumerate(texts)]
    whole = Segment(0, 4, text, words=said, tokens=tokens, top_logprobs=[[(token, 0.0)] for token in tokens])
    whole.alternatives, whole.logprobs = [Hypothesis(text, tokens, 0.0)], tokens
    parts = parted(whole, ["A", "B", "A", "A"], tokenizer.decode)
    assert [(part.start, part.end, part.speaker) for part in parts] == [(0, 0.5, "A"), (1, 1.5, "B"), (2, 4, "A")]
    assert [tokenizer.decode(part.tokens) for part in parts] == [texts[0], texts[1], texts[2] + texts[3]]
    assert [token for part in parts for token in part.tokens] == tokens
    assert all([top[0][0] for top in part.top_logprobs] == part.logprobs == part.tokens for part in parts)
    assert [len(part.alternatives) for part in parts] == [1, 0, 0]
