"""Faults are put into the real model's mouth by processors, and the checks must take them out again."""

import numpy as np
import pytest
import torch

from tests.media import RATE, TEXTS, music, noise, silence, speech, wer
from whisperapp.engine.runner import ModelRunner
from whisperapp.models.vad import VoiceDetector
from whisperapp.pipeline import checks, evidence
from whisperapp.pipeline.decoder import WindowDecoder
from whisperapp.pipeline.draft import Line


class Script:
    """Dictates the tokens of each row's first attempts, at windows whose speech lasts longer than `beyond` seconds."""

    def __init__(self, tokens, attempts=1000, beyond=0.0):
        self.tokens, self.attempts, self.beyond = torch.tensor(tokens), attempts, beyond
        self.furthest = 0

    def __call__(self, logits, history):
        self.attempts -= int((history.lengths == 0).sum())
        rows = ((history.speech_end > self.beyond * 50) & (self.attempts >= 0)).nonzero()[:, 0].cpu()
        lengths = history.lengths.cpu()[rows]
        self.furthest = max([self.furthest, *lengths.tolist()])
        logits[rows, self.tokens[lengths.clamp(max=len(self.tokens) - 1)]] += 1000
        return logits


def line(tokenizer, start, text, end):
    stamps = [tokenizer.first_timestamp + round(time * 50) for time in (start, end)]
    return [stamps[0], *tokenizer.encode(text), stamps[1]]


@pytest.fixture
def loop(tiny):
    return line(tiny.tokenizer, 0, " and so on" * 80, 3)


@pytest.fixture
def encoded(monkeypatch):
    """For each window that is encoded, whether it was folded."""
    folded, encode = [], ModelRunner.encode

    def watched(runner, sequences):
        folded.extend(sequence.keep is not None for sequence in sequences.values())
        return encode(runner, sequences)

    monkeypatch.setattr(ModelRunner, "encode", watched)
    return folded


@pytest.mark.parametrize("search", [{}, {"beam_size": 2, "best_of": 3}])
def test_a_loop_is_stopped_early_and_retried_on_the_same_encoder_output(tiny, loop, encoded, search):
    script = Script(loop, attempts=search.get("beam_size", 1))
    [segment] = tiny.transcribe(speech("short"), processors=script, fold_padding=False, **search).segments
    assert wer(TEXTS["short"], segment.text) == 0
    assert (segment.temperature, segment.doubts) == (0.2, [])
    assert script.furthest < 70
    assert len(encoded) == 1


def test_a_folded_window_that_fails_is_retried_unfolded(tiny, loop, encoded):
    [segment] = tiny.transcribe(speech("short"), processors=Script(loop, attempts=1)).segments
    assert (wer(TEXTS["short"], segment.text), segment.temperature) == (0, 0)
    assert encoded == [True, False]


def test_a_loop_that_no_retry_mends_is_written_once_and_marked(tiny, loop):
    script = Script(loop)
    [segment] = tiny.transcribe(speech("short"), processors=script).segments
    assert (segment.text, segment.doubts) == (" and so on", ["loop"])
    assert 1000 - script.attempts == 7  # Folded, then at six temperatures.


def test_a_real_repetition_stays(tiny):
    chorus = np.tile(np.concatenate([speech("short"), silence(0.4)]), 8)
    assert wer(" ".join([TEXTS["short"]] * 8), tiny.transcribe(chorus).text) < 0.05


def test_a_window_that_skips_speech_is_cut_elsewhere(tiny):
    first, last = line(tiny.tokenizer, 0, " My brother keeps", 1), line(tiny.tokenizer, 10, " next door.", 11.2)
    script = Script([*first, *last, tiny.tokenizer.end_of_text], beyond=10)
    transcript = tiny.transcribe(speech("medium"), processors=script)
    assert script.furthest > 0
    assert wer(TEXTS["medium"], transcript.text) < 0.1


@pytest.mark.parametrize("words", [2, 14])
def test_too_few_words_stretched_over_much_speech_are_not_accepted(tiny, words):
    text = " " + " ".join(TEXTS["medium"].split()[:words])
    script = Script([*line(tiny.tokenizer, 0, text, 11.2), tiny.tokenizer.end_of_text], beyond=10)
    assert wer(TEXTS["medium"], tiny.transcribe(speech("medium"), processors=script).text) < 0.1


def test_a_sentence_that_is_missing_inside_a_long_line_is_found(tiny):
    audio, (kept, _) = np.r_[speech("medium"), speech("other")], TEXTS["medium"].split(" and he")
    lines = [
        *line(tiny.tokenizer, 0, " " + kept[:86], 11.2),
        *line(tiny.tokenizer, 11.2, " " + TEXTS["other"] + " Yes" * 3, 19),
    ]
    transcript = tiny.transcribe(audio, processors=Script([*lines, tiny.tokenizer.end_of_text], attempts=1))
    assert "people who live next door" in transcript.text


def test_an_echo_of_the_prompt_is_retried(tiny):
    prompt = "Quarterly figures for Zyntrax follow."
    script = Script([*line(tiny.tokenizer, 0, " " + prompt, 2.9), tiny.tokenizer.end_of_text], attempts=1)
    assert wer(TEXTS["short"], tiny.transcribe(speech("short"), initial_prompt=prompt, processors=script).text) == 0


def test_words_of_the_prompt_that_are_really_said_keep_its_spelling(tiny):
    prompt = "THE TRAYNE LEAVES THE STATION EARLY IN THE MORNING."
    script = Script([*line(tiny.tokenizer, 0, " " + prompt, 2.9), tiny.tokenizer.end_of_text], attempts=1)
    assert tiny.transcribe(speech("short"), initial_prompt=prompt, processors=script).text == prompt


def test_a_shared_name_is_no_echo():
    assert checks.echo("We met Doctor Okonkwo at the station, and talked all night.", "Doctor Okonkwo") == ""


def test_text_over_silence_is_dropped_and_the_rest_kept(tiny):
    said, invented = line(tiny.tokenizer, 0, " " + TEXTS["short"], 3), line(tiny.tokenizer, 4, " Goodbye.", 5)
    script = Script([*said, *invented, tiny.tokenizer.end_of_text])
    assert tiny.transcribe(np.concatenate([speech("short"), silence(3)]), processors=script).text == TEXTS["short"]


@pytest.mark.parametrize(
    ("option", "doubt"),
    [({"logprob_threshold": -1e-6}, "low score"), ({"compression_ratio_threshold": 0.1}, "repetitive")],
)
def test_a_segment_that_still_fails_a_check_says_so(tiny, option, doubt):
    [segment] = tiny.transcribe(speech("short"), **option).segments
    assert segment.doubts == [doubt]
    assert wer(TEXTS["short"], segment.text) == 0


def test_a_doubtful_window_is_not_shown_to_the_next(tiny, monkeypatch):
    prompts, begin = [], ModelRunner.begin

    def watched(runner, work, rows):
        prompts.extend(tiny.tokenizer.decode(each.prompt) for each in work.values())
        begin(runner, work, rows)

    monkeypatch.setattr(ModelRunner, "begin", watched)
    audio = np.concatenate([speech("short"), silence(6), speech("other")])
    tiny.transcribe(audio, condition_on_previous_text=True, language="en")
    assert [prompt.strip() for prompt in prompts] == ["", TEXTS["short"]]
    prompts.clear()
    tiny.transcribe(audio, condition_on_previous_text=True, language="en", logprob_threshold=-1e-6)
    assert set(prompts) == {""}


def test_a_stray_byte_reaches_neither_the_text_nor_its_words(tiny):
    opening, *text, closing = line(tiny.tokenizer, 0, " " + TEXTS["short"], 2.9)
    stray = tiny.tokenizer.spellings.index(b"\xe2")
    script = Script([opening, *text[:2], stray, *text[2:], closing, tiny.tokenizer.end_of_text])
    [segment] = tiny.transcribe(speech("short"), processors=script, suppress_tokens=[], word_timestamps=True).segments
    assert stray in segment.tokens
    assert [word.word.strip() for word in segment.words] == segment.text.split() == TEXTS["short"].split()


@pytest.mark.parametrize("level", [0.0, 0.6])
def test_a_lone_word_is_speech_though_the_detector_misses_it(tiny, monkeypatch, level):
    monkeypatch.setattr(VoiceDetector, "probabilities", lambda _, features: np.full(len(features), level, np.float32))
    assert wer("thank you", tiny.transcribe(np.r_[silence(0.4), speech("thanks"), silence(0.4)]).text) == 0


@pytest.mark.parametrize("seed", range(3))
def test_a_knock_as_short_as_a_word_is_not(tiny, seed):
    knock = noise(0.4, 0.3, seed) * np.exp(-np.arange(round(0.4 * RATE)) / (500 * 3**seed), dtype=np.float32)
    assert tiny.transcribe(np.r_[silence(0.4), knock, silence(0.4)]).segments == []


@pytest.mark.parametrize("is_over_voice", [True, False])
def test_an_unsure_line_that_another_decoding_does_not_bear_out_is_marked_or_dropped(tiny, monkeypatch, is_over_voice):
    first_draft, tokens = WindowDecoder._first_draft, tiny.tokenizer.encode(" See you in the next video.")

    async def inventing(decoder):
        draft = await first_draft(decoder)
        start = 1.0 if is_over_voice else decoder.window.duration - 2.0
        draft.lines.insert(len(draft.lines), Line(start, start + 2, tokens, [-9] * 7, [[]] * 7, tokens, [-9] * 7))
        return draft

    monkeypatch.setattr(WindowDecoder, "_first_draft", inventing)
    segments = tiny.transcribe(np.r_[speech("other"), noise(2.5, 0.01)]).segments
    assert wer(TEXTS["other"], "".join(segment.text for segment in segments if not segment.doubts)) < 0.1
    assert [each.doubts for each in segments if "video" in each.text] == [["unconfirmed"]] * is_over_voice


def test_confident_text_over_music_is_dropped_when_it_does_not_come_back(tiny, monkeypatch):
    monkeypatch.setattr(evidence, "is_worth_decoding", lambda *_: True)
    text = " Subtitles were made by the people of this town."
    script = Script([*line(tiny.tokenizer, 0, text, 8), tiny.tokenizer.end_of_text], beyond=-1)
    assert tiny.transcribe(music(8), processors=script).segments == []
    assert script.furthest > 0


@pytest.mark.parametrize(
    ("text", "is_marked"),
    [
        *((text, True) for text in ("4, 0, 0, 0, 0, 2", "zero zero Zero, zero", "00002", "400000000002", "5 777777")),
        *((text, False) for text in ("1,000,000 or 10000", "no, no, no", "1.00001", "in 2000 and 1111", "0 0 1 0 0")),
    ],
)
def test_repeats_that_the_model_cannot_count_are_noticed(text, is_marked):
    assert checks.has_uncounted_repeats(text) == is_marked


def test_a_segment_with_such_repeats_says_so(tiny):
    script = Script([*line(tiny.tokenizer, 0, " The number is 4, 0, 0, 0, 0, 0, 2.", 2.9), tiny.tokenizer.end_of_text])
    assert tiny.transcribe(speech("short"), processors=script).segments[0].doubts == ["repeats"]
