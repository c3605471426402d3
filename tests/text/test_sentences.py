import pytest

from whisperapp.processors.unspaced import is_unspaced
from whisperapp.text.sentences import ends_sentence, opens_sentence


@pytest.mark.parametrize(
    "text",
    [" done.", " Why?”", " so am I.", "« Oui ! »", "好。」", "好.", " „Ja.“", " है।", " 200 ms.", " sig.", " 1984.\n"],
)
def test_a_mark_ends_a_sentence(text):
    assert ends_sentence(text)


@pytest.mark.parametrize("text", ["", " done", " well,", " ask Dr.", " (Mme.", " J.", " the U.S.", " e.g.", " z.B."])
def test_a_title_or_an_initial_does_not(text):
    assert not ends_sentence(text)


def test_a_sentence_that_goes_on_in_lower_case_has_not_ended():
    assert [opens_sentence(" etc.", word) for word in (" and", " Then", "\n\nand")] == [False, True, True]


def test_scripts_without_spaces_are_known():
    assert all(map(is_unspaced, "天の力カｶ、。！กລកမབ𠮷"))
    assert not any(map(is_unspaced, "aя한שＡ１ \u3000"))
