import random
from dataclasses import fields, replace

import pytest

from whisperapp.declared import checked, groups
from whisperapp.errors import OptionError
from whisperapp.hints import FOREIGN
from whisperapp.option_text import from_text, to_text
from whisperapp.options import Options, Settings
from whisperapp.text.languages import LANGUAGES, find_language, language_code, three_letter_code

DECLARED = {each.name: each for each in fields(Options)}


@pytest.mark.parametrize(
    ("name", "texts", "value"),
    [
        ("hotwords", "Ada,Grace", ("Ada", "Grace")),
        ("hotwords", ["Ada Lovelace, Grace", "東京、大阪\nx"], ("Ada Lovelace", "Grace", "東京", "大阪", "x")),
        ("banned_words", '"well, you know", um, a 5" nail', ("well, you know", "um", 'a 5" nail')),
        ("token_bias", "50:2, 51=-1", ((50, 2.0), (51, -1.0))),
        ("suppress_sequences", ["1,2; 3", "4,5"], ((1, 2), (3,), (4, 5))),
        ("suppress_tokens", "", ()),
        ("suppress_tokens", "None", None),
        ("temperature", "", Options.temperature),
        ("logprob_threshold", "", None),
        ("best_of", "None", 1),
        ("language", "Auto", ()),
        ("vad", "False", False),
        ("initial_prompt", " Well, 1:2 ", " Well, 1:2 "),
        ("speakers", "auto", "auto"),
        ("speakers", "2", 2),
        ("speakers", "2-5", (2, 5)),
        ("speakers", "2, 5", (2, 5)),
    ],
)
def test_text_becomes_a_value_of_the_declared_type(name, texts, value):
    assert from_text(Options, {name: texts}) == {name: value}


@pytest.mark.parametrize(
    ("name", "texts"),
    [("token_bias", "50"), ("speakers", "2-"), ("beam_size", "x"), ("beam_size", ["2", "3"]), ("processors", "print")],
)
def test_bad_text_is_an_error_that_names_the_option(name, texts):
    with pytest.raises(OptionError, match=name):
        from_text(Options, {name: texts})


def test_values_come_back_from_their_text():
    draw = random.Random(0)
    values = [(each, each.default) for group in groups(Options).values() for each in group if each.default is not None]
    for _ in range(100):
        phrases = tuple("a" + "".join(draw.choices("a ,:;é、", k=5)) + "z" for _ in range(3))
        pairs = tuple((draw.randrange(50_000), draw.randint(-9999, 9999) / 100) for _ in range(3))
        values += [(DECLARED["hotwords"], phrases), (DECLARED["token_bias"], pairs)]
    for declared, value in values:
        assert from_text(Options, {declared.name: to_text(declared, value)}) == {declared.name: value}


@pytest.mark.parametrize(
    ("given", "beams"),
    [
        ({}, 2),
        ({"beam_size": 1, "temperature": 0.5}, 1),
        ({"vad": False, "temperature": 0}, 1),
        ({"top_logprobs": 2}, 1),
        ({"processors": print}, 1),
        ({"processors": print, "beam_size": 3}, 3),
    ],
)
def test_the_number_of_beams_suits_the_request(given, beams):
    assert Options.parse(**given).beams == beams


def test_names_alone_give_the_number_of_speakers():
    assert Options.parse(speaker_names=["Ada", "Grace"]).speaker_range == (2, 2)
    assert Options.parse(speaker_names="Ada", speakers=[2, 5]).speaker_range == (2, 5)
    assert Options.parse(speakers=True).speakers == "auto"


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"speakers": 0}, "between 1 and"),
        ({"speakers": (5, 2)}, "least first"),
        ({"speakers": 2, "split_channels": True}, "split_channels"),
        ({"speaker_names": "Ada", "split_channels": True}, "split_channels"),
        ({"speakers": 1, "speaker_names": ["Ada", "Grace"]}, "2 names"),
        ({"speaker_names": ["Ada", "Ada "]}, "differ"),
        ({"language": ["zh-CN", "zh-TW"]}, "choose one"),
        ({"language": "en", "chinese_script": "Hant"}, "needs Chinese"),
        ({"without_timestamps": True, "max_initial_timestamp": 5}, "needs timestamp tokens"),
    ],
)
def test_senseless_options_are_refused(given, message):
    with pytest.raises(OptionError, match=message):
        Options.parse(**given)


@pytest.mark.parametrize(
    ("tag", "script"), [("zh-CN", "Hans"), ("zh_sg", "Hans"), ("zh-Hans-HK", "Hans"), ("zh-TW", "Hant"), ("zh", None)]
)
def test_a_chinese_tag_keeps_its_script(tag, script):
    options = Options.parse(language=tag)
    assert (options.language, options.chinese_script) == (("zh",), script)
    assert Options.parse(**options.changed()) == replace(options) == options
    assert Options.parse(language=tag, task="translate").chinese_script is None


def test_every_language_has_three_letter_codes():
    for code in LANGUAGES:
        assert (
            language_code(three_letter_code(code)) == language_code(three_letter_code(code, bibliographic=True)) == code
        )
    assert (three_letter_code("de"), three_letter_code("German", bibliographic=True)) == ("deu", "ger")
    assert find_language("und") is None


@pytest.mark.parametrize(
    ("kind", "name", "advice"),
    [
        (Settings, "compute_type", "'precision'"),
        (Settings, "language", "give it to transcribe"),
        (Options, "batch_size", "give it to Transcriber"),
        (Options, "vad_filter", "'vad'"),
        (Options, "min_speakers", "'speakers' a range"),
        (Options, "hotword", "did you mean 'hotwords'"),
    ],
)
def test_an_unknown_name_gets_ours(kind, name, advice):
    with pytest.raises(OptionError, match=advice):
        checked(kind, {name: 1})


def test_no_name_of_ours_is_taken_for_another_tools():
    assert not FOREIGN.keys() & {each.name for each in fields(Options) + fields(Settings)}
