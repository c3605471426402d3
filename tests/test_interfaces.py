"""Every declared option reaches the engine with the same value from Python, the command line, HTTP and the page."""

from dataclasses import fields
from functools import cache

import pytest

from tests.media import path_of
from whisperapp import ModelError, Transcriber
from whisperapp.batch import local
from whisperapp.cli import main
from whisperapp.declared import groups
from whisperapp.options import Options
from whisperapp.web.api.fields import read_fields
from whisperapp.web.page.controls import control, declarations, read_options

# Each option as text, and as a Python value that is not its default.
SAMPLES = {
    "language": ("French, ger", ["fr", "de"]),
    "multilingual": ("true", True),
    "task": ("translate", "translate"),
    "chinese_script": ("Hant", "Hant"),
    "word_timestamps": ("true", True),
    "without_timestamps": ("true", True),
    "shot_changes": ("true", True),
    "speakers": ("2-5", (2, 5)),
    "speaker_names": ("Ada,Grace", ["Ada", "Grace"]),
    "split_channels": ("true", True),
    "start": ("1.5", 1.5),
    "end": ("2", 2),
    "track": ("0", 0),
    "vad": ("false", False),
    "fold_padding": ("false", False),
    "initial_prompt": ("Well, 1:2", "Well, 1:2"),
    "prefix": ("- So,", "- So,"),
    "condition_on_previous_text": ("true", True),
    "hotwords": ("Ada,Grace Hopper", ["Ada", "Grace Hopper"]),
    "hotword_boost": ("2", 2),
    "banned_words": ('um,"well, you know"', ["um", "well, you know"]),
    "beam_size": ("3", 3),
    "patience": ("2", 2),
    "length_penalty": ("0.5", 0.5),
    "best_of": ("2", 2),
    "temperature": ("0.1,0.5", [0.1, 0.5]),
    "top_k": ("5", 5),
    "top_p": ("0.9", 0.9),
    "seed": ("7", 7),
    "n_best": ("1", 1),
    "top_logprobs": ("2", 2),
    "compression_ratio_threshold": ("None", None),
    "logprob_threshold": ("-2", -2),
    "no_speech_threshold": ("0.9", 0.9),
    "max_initial_timestamp": ("0", 0),
    "min_new_tokens": ("2", 2),
    "max_new_tokens": ("9", 9),
    "repetition_penalty": ("1.2", 1.2),
    "presence_penalty": ("-0.5", -0.5),
    "no_repeat_ngram_size": ("3", 3),
    "suppress_tokens": ("-1,50", [-1, 50]),
    "begin_suppress_tokens": ("50", [50]),
    "suppress_sequences": ("1,2;3", [[1, 2], [3]]),
    "allowed_tokens": ("50,51", [50, 51]),
    "first_allowed_tokens": ("50", [50]),
    "forced_tokens": ("1:440", {1: 440}),
    "token_bias": ("50:2,51:-1", {50: 2, 51: -1}),
}
NEEDS = {"hotword_boost": "hotwords", "patience": "beam_size", "length_penalty": "beam_size"}
DECLARED = {each.name: each for each in fields(Options)}


class Reached(ModelError):
    """The options have reached the engine."""


@pytest.fixture
def transcriber(monkeypatch):
    """One with no model, which stops where the engine would begin."""

    def stop(self, options):
        self.options = options
        raise Reached

    monkeypatch.setattr(Transcriber, "_prepare", stop)
    monkeypatch.setattr(Transcriber, "close", lambda self: None)
    return object.__new__(Transcriber)


def from_python(transcriber, options):
    with pytest.raises(Reached):
        transcriber.transcribe(path_of("short"), **options)
    return transcriber.options


def from_command_line(transcriber, texts, monkeypatch, tmp_path):
    monkeypatch.setattr(local, "load_model", lambda *_: transcriber)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    flags = [word for name, text in texts.items() for word in (f"--{name}", text)]
    transcriber.options = None
    main([str(path_of("short")), "-f", "json", "-o", str(tmp_path), *flags])
    return transcriber.options


@cache
def controls():
    return {each.name: control(each).value for group in declarations(Options).values() for each in group}


def from_page(texts):
    """What the controls hold at first, with the typed texts and the ticked boxes in place."""
    values = dict(controls())
    for name in texts.keys() & values.keys():
        values[name] = texts[name] == "true" if DECLARED[name].type is bool else texts[name]
    return read_options(values)[1]


@pytest.mark.parametrize("name", [each.name for group in groups(Options).values() for each in group])
def test_an_option_means_the_same_in_every_interface(name, transcriber, monkeypatch, tmp_path):
    names = {name, NEEDS.get(name, name), "word_timestamps"}  # The page always asks for word times.
    texts, values = ({each: SAMPLES[each][side] for each in names} for side in (0, 1))
    expected = from_python(transcriber, values)
    assert getattr(expected, name) != DECLARED[name].default
    assert from_command_line(transcriber, texts, monkeypatch, tmp_path) == expected
    assert from_python(transcriber, read_fields(texts.items(), None)[1]) == expected
    assert from_python(transcriber, from_page(texts)) == expected
