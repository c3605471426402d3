import pytest

from whisperapp import Options
from whisperapp.subtitles.style import Style
from whisperapp.web.page.controls import control, declarations, problems_of, read_controls


@pytest.mark.parametrize("kind", [Options, Style])
def test_untouched_controls_change_nothing(kind):
    values = {each.name: control(each).value for group in declarations(kind).values() for each in group}
    assert len(values) > 10 and read_controls(kind, values) == {}


def test_typed_text_becomes_options():
    typed = {"hotwords": "New York, 東京、 ,", "temperature": "0, 0.5", "token_bias": "5:-1.5", "beam_size": "2"}
    options = Options.parse(**read_controls(Options, typed | {"logprob_threshold": " ", "seed": "", "language": "fr"}))
    assert options.changed() == {
        "language": ("fr",),
        "hotwords": ("New York", "東京"),
        "temperature": (0, 0.5),
        "token_bias": ((5, -1.5),),
        "beam_size": 2,
        "logprob_threshold": None,
    }


@pytest.mark.parametrize(
    "kind, typed, blamed",
    [
        (Options, {"beam_size": "0", "top_k": "many", "seed": "3"}, {"beam_size", "top_k"}),
        (Options, {"language": "Klingon", "hotwords": "end"}, {"language"}),
        (Options, {"start": "9", "end": "4"}, {"end"}),
        (Options, {"patience": "2"}, {"patience"}),
        (Options, {"seed": "1", "top_k": "seed"}, {"top_k"}),
        (Style, {"min_duration": "9"}, {"min_duration"}),
    ],
)
def test_each_bad_value_is_blamed_on_its_field_in_plain_words(kind, typed, blamed):
    problems = problems_of(kind, typed)
    assert problems.keys() == blamed and "_" not in "".join(problems.values())
