from random import Random

import pytest

from whisperapp import OptionError, Options, Tokenizer
from whisperapp.models.checkpoint import Dimensions
from whisperapp.pipeline.prompt import Prompter, token_limit

SIZE = Dimensions(80, 384, 4, 4, 1500, 448, 51865)


@pytest.fixture(scope="module")
def tokenizer():
    return Tokenizer("tiny")


def shown(tokenizer, previous="", **options):
    tokens = Prompter(Options.parse(**options), tokenizer, SIZE).before(tokenizer.encode(previous))
    return tokenizer.decode(tokens, special_tokens=True)


def test_nothing_goes_before_a_window_by_default(tokenizer):
    assert shown(tokenizer) == shown(tokenizer, initial_prompt=" ", hotwords=[""]) == ""


def test_hotwords_come_first_then_the_prompt_then_the_previous_text(tokenizer):
    text = shown(tokenizer, " So far.", initial_prompt="A talk.", hotwords=["Ada", "Grace", "Ada"])
    assert text == "<|startofprev|> Ada, Grace. A talk. So far."


def test_a_long_list_of_hotwords_is_not_shown(tokenizer):
    assert shown(tokenizer, hotwords=[f"name{number}" for number in range(100)]) == ""


def test_long_texts_keep_their_ends_and_share_the_room(tokenizer):
    text = shown(tokenizer, " b" * 500 + " last", initial_prompt="a " * 500 + "end")
    assert text == "<|startofprev|>" + " a" * 108 + " end" + " b" * 108 + " last"


def test_a_prompt_is_not_cut_inside_a_character(tokenizer):
    for extra in range(3):
        _, *tokens = Prompter(Options(initial_prompt="齉" * 300 + " a" * extra), tokenizer, SIZE).before()
        assert b"".join(map(tokenizer.token_bytes, tokens)).startswith("齉".encode())


def test_everything_always_fits_the_context(tokenizer):
    random = Random(0)
    for _ in range(100):
        options = Options.parse(
            initial_prompt="word " * random.randrange(400),
            hotwords=[f"n{number}" for number in range(random.randrange(40))],
            max_new_tokens=random.choice([None, random.randint(1, 441)]),
        )
        before = Prompter(options, tokenizer, SIZE).before([7] * random.randrange(400))
        assert len(before) + 4 + token_limit(options, SIZE) + 1 <= SIZE.context


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"max_new_tokens": 444}, "at most 443"),
        ({"max_new_tokens": 443, "initial_prompt": "Hello"}, "no room"),
        ({"prefix": "word " * 224}, "prefix is 224 tokens"),
    ],
)
def test_what_cannot_fit_is_refused(tokenizer, options, cause):
    with pytest.raises(OptionError, match=cause):
        shown(tokenizer, **options)
