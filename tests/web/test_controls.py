from dataclasses import fields

import pytest

from whisperapp import OptionError, Options
from whisperapp.subtitles.style import Style
from whisperapp.web.controls import control, read_controls


@pytest.mark.parametrize("kind", [Options, Style])
def test_untouched_controls_give_the_defaults(kind):
    values = {declared.name: control(declared).value for declared in fields(kind)}
    assert kind.parse(**read_controls(kind, values)) == kind()


def test_typed_text_becomes_options():
    typed = {"hotwords": "New York, 東京、 ,", "temperature": "0, 0.5", "token_bias": "[5, -1.5]", "beam_size": "2"}
    options = Options.parse(**read_controls(Options, typed | {"logprob_threshold": " ", "seed": ""}))
    assert options.changed() == {
        "hotwords": ("New York", "東京"),
        "temperature": (0, 0.5),
        "token_bias": ((5, -1.5),),
        "beam_size": 2,
        "logprob_threshold": None,
    }


def test_a_mistyped_list_names_its_option():
    with pytest.raises(OptionError, match="suppress_tokens: write it as 1, 2, 3"):
        read_controls(Options, {"suppress_tokens": "1; 2"})
