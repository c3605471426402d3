import math
import random

import pytest

from benchmarks.scoring import error_rate, has_words, normalise, score

WORDS = "apple bridge candle desert engine forest garden harbour island jacket kettle ladder meadow needle".split()


def test_english_is_scored_after_spelling_and_numbers_are_made_alike():
    assert score("MISTER SMITH'S COLOUR IS TWENTY ONE", "Mr. Smith's color is 21.", "en").errors == 0


def test_other_languages_lose_only_case_and_punctuation():
    assert normalise("Voilà, l'été!", "fr") == ["voilà", "l", "été"]


def test_scripts_without_spaces_are_scored_by_character():
    assert error_rate(["今天 天气 好"], ["今天天汽好。"], ["zh"]) == 20


def test_the_rate_pools_words_rather_than_averaging_files():
    assert error_rate(["red", "green blue pink"], ["bed", "green blue pink"], ["en", "en"]) == 25


def test_without_reference_words_there_is_no_rate():
    assert math.isnan(error_rate([""], ["thank you"], [None]))


@pytest.mark.parametrize("seed", range(20))
def test_a_lost_passage_is_a_gap_of_its_length(seed):
    generator = random.Random(seed)
    reference = generator.choices(WORDS, k=60)
    start, length = generator.randrange(50), generator.randint(1, 10)
    found = score(" ".join(reference), " ".join(reference[:start] + reference[start + length :]), "de")
    assert (found.errors, found.longest_gap) == (length, length)


def test_a_stray_match_does_not_split_a_gap():
    assert score("we saw a b c the d e f and left", "we saw the and left", "de").longest_gap == 6


def test_misheard_words_are_not_a_gap():
    assert score("we saw a b c d e and left", "we saw v w x y z and left", "de").longest_gap == 0


@pytest.mark.parametrize(("text", "expected"), [("[Music]", True), ("Hmm.", True), ("好", True), (" ... ♪", False)])
def test_any_letter_counts_as_invented_words(text, expected):
    assert has_words(text) == expected
