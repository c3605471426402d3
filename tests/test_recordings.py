"""What users bring, and what must come of it."""

from itertools import pairwise

import numpy as np
import pytest

from tests.media import RATE, TEXTS, music, noise, silence, speech, wer
from whisperapp import OptionError, Transcriber
from whisperapp.models.checkpoint import Checkpoint
from whisperapp.models.vad import VoiceDetector
from whisperapp.pipeline.language import LanguageVote


def assert_well_timed(transcript):
    segments = transcript.segments
    assert [segment.id for segment in segments] == list(range(len(segments)))
    assert all(one.start <= other.start for one, other in pairwise(segments))
    for speaker in {segment.speaker for segment in segments}:
        own = [segment for segment in segments if segment.speaker == speaker]
        for timed in (own, [word for segment in own for word in segment.words]):
            assert all(0 <= each.start < each.end <= transcript.duration for each in timed)
            assert all(one.end <= other.start for one, other in pairwise(timed))


@pytest.mark.parametrize("options", [{}, {"vad": False}, {"beam_size": 2}, {"condition_on_previous_text": True}])
def test_a_long_recording_keeps_the_end_of_every_window(tiny, options):
    transcript = tiny.transcribe(speech("long"), **options)
    assert wer(TEXTS["long"], transcript.text) < 0.2
    assert all(other.start - one.end < 1.5 for one, other in pairwise(transcript.segments))
    assert_well_timed(transcript)


@pytest.mark.parametrize("model", ["tiny", "tiny_en"])
@pytest.mark.parametrize("sound", [silence(40), noise(10), music(40), music(5, level=0.002, seed=1)], ids=range(4))
def test_silence_noise_and_music_give_no_text(request, model, sound):
    assert request.getfixturevalue(model).transcribe(sound).segments == []


def test_a_spoken_thank_you_survives(tiny):
    transcript = tiny.transcribe(np.concatenate([silence(8), speech("thanks"), music(8)]))
    assert wer("thank you", transcript.text) == 0


def test_the_language_comes_from_the_speech_and_not_from_the_music_before_it(tiny):
    with tiny.stream(np.concatenate([music(40), speech("french")])) as stream:
        assert stream.language == "fr"
        transcript = stream.transcript()
    assert transcript.language_probability > 0.5
    assert transcript.segments[0].start > 39


def test_a_greeting_in_another_language_does_not_decide_the_recordings(tiny):
    transcript = tiny.transcribe(np.concatenate([speech("thanks"), silence(6), speech("german"), speech("german")]))
    assert transcript.language == "de"
    assert {segment.language for segment in transcript.segments} == {"de"}


def test_detection_reads_on_while_in_doubt_but_not_for_ever():
    vote, settled = LanguageVote(("es", "gl")), []
    for _ in range(3):
        vote.add(np.array([0.55, 0.45]), 30)
        vote.weigh()
        settled.append(vote.is_settled)
    assert (settled, vote.language) == ([False, False, True], "es")


def test_a_shortlist_limits_detection(tiny):
    assert tiny.transcribe(speech("german"), language=["French", "de", "it"]).language == "de"
    assert tiny.transcribe(speech("short"), language=["nl", "it"]).language in {"nl", "it"}


def test_with_multilingual_each_segment_has_its_language_and_none_is_translated(tiny):
    audio = np.concatenate([speech("german"), silence(0.6), speech("french"), silence(0.6), speech("short")])
    segments = tiny.transcribe(audio, multilingual=True).segments
    texts = {code: "".join(each.text for each in segments if each.language == code) for code in ("fr", "de")}
    assert "Bonjour" in texts["fr"]
    assert "Leben" in texts["de"]
    assert (segments[-1].language, wer(TEXTS["short"], segments[-1].text)) == ("en", 0)


@pytest.mark.parametrize("level", [-40, -55])
def test_quiet_speech_is_transcribed(tiny, level):
    samples = speech("medium")
    assert wer(TEXTS["medium"], tiny.transcribe(samples / samples.std() * 10 ** (level / 20)).text) < 0.1


def test_speech_over_music_is_transcribed(tiny):
    samples = speech("medium")
    assert wer(TEXTS["medium"], tiny.transcribe(samples + music(12, samples.std() / 3)[: len(samples)]).text) < 0.15


def test_speech_that_the_detector_misses_as_it_does_singing_is_transcribed(tiny, monkeypatch):
    monkeypatch.setattr(VoiceDetector, "probabilities", lambda _, features: np.zeros(len(features), np.float32))
    assert wer(TEXTS["medium"], tiny.transcribe(speech("medium")).text) < 0.1


@pytest.mark.parametrize("word_timestamps", [False, True])
def test_nothing_spans_a_long_pause(tiny, word_timestamps):
    audio = np.concatenate([speech("short"), silence(60), speech("short")])
    first, second = tiny.transcribe(audio, word_timestamps=word_timestamps).segments
    assert first.end < 3.5
    assert 62.4 < second.start < 63.4


def test_split_channels_names_speakers_and_keeps_their_turns_in_order(tiny):
    left = np.concatenate([speech("short"), silence(14), speech("short")])
    right = np.concatenate([silence(2), speech("other"), silence(20)])[: len(left)]
    transcript = tiny.transcribe(np.stack([left, right]), split_channels=True)
    first, *middle, last = transcript.segments
    assert first.speaker == last.speaker != middle[0].speaker
    assert wer(TEXTS["other"], "".join(segment.text for segment in middle)) < 0.15
    assert_well_timed(transcript)


def test_a_long_prompt_and_many_hotwords_share_one_budget(tiny):
    hotwords = [f"Zyntrax{number}" for number in range(1000)]
    transcript = tiny.transcribe(speech("short"), initial_prompt=TEXTS["long"] * 20, hotwords=hotwords)
    assert wer(TEXTS["short"], transcript.text) < 0.15


@pytest.mark.parametrize("seed", range(12))
def test_every_time_lies_in_order_within_the_recording_wherever_it_is_cut(tiny, seed):
    random = np.random.default_rng(seed)
    first, length = random.integers(30 * RATE), round(RATE * 10 ** random.uniform(-2.5, 1))
    options = {"word_timestamps": seed % 2, "vad": seed % 3 > 0, "temperature": [0, 1][seed % 4 > 1]}
    transcript = tiny.transcribe(speech("long")[first : first + length], max_new_tokens=40, **options)
    assert transcript.duration == length / RATE
    assert_well_timed(transcript)


@pytest.mark.parametrize("options", [{"language": "fr"}, {"task": "translate"}, {"multilingual": True}])
def test_an_english_model_names_one_that_can_do_more(tiny_en, options):
    with pytest.raises(OptionError, match="use small"):
        tiny_en.transcribe(speech("short"), **options)


def test_a_model_with_a_pruned_decoder_such_as_turbo_refuses_to_translate(tmp_path):
    source = Checkpoint("tiny")
    for name in ("tokenizer.json", "model.safetensors"):
        (tmp_path / name).symlink_to(source.require(name))
    config = source.require("config.json").read_text()
    (tmp_path / "config.json").write_text(config.replace('"decoder_layers": 4', '"decoder_layers": 1'))
    with Transcriber(tmp_path) as pruned, pytest.raises(OptionError, match="cannot translate: use small"):
        pruned.transcribe(speech("french"), task="translate")
