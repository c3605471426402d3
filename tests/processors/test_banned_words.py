import re
from dataclasses import replace
from random import Random

import pytest
import torch

from tests.processors.toy import history
from whisperapp.processors.banned_words import BannedWords, ends_on_banned_word
from whisperapp.processors.vocabulary import Vocabulary

PIECES = [
    " cat",
    " Cat",
    "CAT",
    "cat",
    "at",
    "at.",
    "ats",
    " cats",
    "a cat!",
    " new",
    " york",
    "кот",
    " К",
    "от",
    "你好",
    "说你",
    "好吗",
    "说你好吗",
]
SPELLINGS = (*(bytes([byte]) for byte in range(256)), *map(str.encode, PIECES), b"\xba\xd0\xbe", b"t\xe2\x80", b"")
END = len(SPELLINGS)
STAMP = END + 2
VOCABULARY = Vocabulary(END, STAMP, STAMP + 1)


def rule(*phrases, limit=99, forced=()):
    return BannedWords(VOCABULARY, SPELLINGS, phrases, limit, forced)


def split(text, random):
    """One of the many ways to spell `text` in tokens."""
    data, tokens = text.encode(), []
    while data:
        tokens.append(
            random.choice([token for token, piece in enumerate(SPELLINGS) if piece and data.startswith(piece)])
        )
        data = data[len(SPELLINGS[tokens[-1]]) :]
    return tokens


def first_refusal(bans, tokens):
    """The position of the first banned token, if any. Every position is one row of a single batch."""
    rows = history(*(tokens[:length] for length in range(len(tokens))), litter=ord("t"))
    logits = bans(torch.zeros(len(tokens), VOCABULARY.size), rows)
    return next((place for place, token in enumerate(tokens) if logits[place, token] == -torch.inf), None)


def can_write(bans, text):
    """The verdicts on several splits of the text."""
    return {first_refusal(bans, [*split(text, Random(seed)), END]) is None for seed in range(8)}


@pytest.mark.parametrize(
    ("phrase", "texts"),
    [
        (
            "cat",
            [" cat", "cat", " a Cat.", " CAT!", " cAt is", " cat's", " “cat”", " tom-cat", "我的cat很好", "a cat!"],
        ),
        ("New  York", [" new york", " in NEW York, too"]),
        ("Кот", [" кот", " КОТ.", " «кОт»"]),
        ("λόγος", [" ΛΌΓΟΣ", " Λόγος"]),
        ("Việt", [" VIỆT nam"]),
        ("cafe\u0301", [" Café"]),
        ("Straße", [" STRASSE", " straße"]),
        ("istanbul", [" İstanbul", " ISTANBUL"]),
        ("don't", [" Don’t", " don't"]),
        ("कम", [" कम।", " कम"]),
        ("C++", [" c++", " C++20"]),
        ("你好", ["你好", "他说你好吗", " ok你好ok"]),
        ("แมว", ["มีแมวสอง"]),
        ("😀", [" a😀b"]),
    ],
)
def test_a_banned_phrase_cannot_be_written_in_any_case_or_split(phrase, texts):
    bans = rule(phrase)
    assert {text: can_write(bans, text) for text in texts} == {text: {False} for text in texts}


@pytest.mark.parametrize(
    ("phrase", "texts"),
    [
        ("cat", [" cats", " Catalogue", " bobcat", " ca t", " ca😀t", " écat", " catя"]),
        ("new york", [" new yorker", " renew york", " new", " york"]),
        ("кот", [" котёнок", " скот", " КОТЫ"]),
        ("कम", [" कमल", " कमा", " रकम"]),
        ("კატა", [" კატას"]),
        ("你好", ["你们好", "好你"]),
    ],
)
def test_longer_words_that_start_or_end_alike_can_be_written(phrase, texts):
    bans = rule(phrase)
    assert {text: can_write(bans, text) for text in texts} == {text: {True} for text in texts}


def test_a_timestamp_neither_ends_a_banned_word_nor_hides_a_phrase():
    assert first_refusal(rule("cat"), [*b" cat", STAMP]) == 4
    assert first_refusal(rule("a cat"), [*b" a", STAMP, STAMP, *b" cat."]) == 8


def test_stray_bytes_and_tokens_without_any_cannot_hide_a_word():
    assert first_refusal(rule("cat"), list(b" ca\x80t.")) == 3
    assert first_refusal(rule("cat"), list(b" ca\xd0t.")) == 4
    assert first_refusal(rule("cat"), [*b" ca", SPELLINGS.index(b""), *b"t."]) == 3


@pytest.mark.parametrize("tokens", [list(b" cat"), [*b"a b", SPELLINGS.index(b" cat")]])
def test_a_word_is_not_completed_where_it_could_not_be_made_longer(tokens):
    assert first_refusal(rule("cat", limit=7), tokens) is None
    assert first_refusal(rule("cat", limit=4), tokens) == first_refusal(rule("cat", forced=[4]), tokens) == 3


def test_for_a_caller_that_takes_tokens_back_a_row_ends_rather_than_glue_words():
    def choices(text, best, retracted):
        logits = torch.zeros(1, VOCABULARY.size)
        logits[0, ord(best)] = 1
        return rule("cat")(logits, replace(history(list(text)), retracted=torch.tensor([retracted])))[0].isfinite()

    assert not choices(b" cat", " ", 0).any()
    assert choices(b" cat", "s", 0)[ord("s")]
    assert choices(b" ca", "t", 3)[ord("t")] and not choices(b" ca", "t", 4)[ord("t")]
    assert choices(b" cat", " ", 4)[ord(" ")]  # A prefix is the user's own.


def test_a_text_is_known_to_end_on_a_banned_word():
    texts = ["Cat", " a tom-CAT", " bobcat", " cat food", ""]
    assert [ends_on_banned_word(text, ("cat",)) for text in texts] == [True, True, False, False, False]


def test_exactly_the_texts_without_a_banned_phrase_can_be_written():
    random, verdicts = Random(0), []
    parts = ["cat", "Cat", "at", "c", "s", "a", "кот", "К", "ОТ", "你", "好", "说", " ", " ", " ", ".", "”"]
    for _ in range(25):
        phrases = random.sample(["cat", "cats", "at", "a cat", "cat cat", "кот", "от", "你好", "说", "at."], 3)
        letter, bans = "[a-zа-я]", rule(*phrases)
        patterns = [
            f"(?<!{letter})" * bool(re.match(letter, phrase))
            + re.escape(phrase)
            + f"(?!{letter})" * bool(re.match(letter, phrase[-1]))
            for phrase in phrases
        ]
        for _ in range(40):
            text = "".join(random.choices(parts, k=random.randint(1, 8)))
            verdicts.append(first_refusal(bans, [*split(text, random), END]) is None)
            assert verdicts[-1] == (not re.search("|".join(patterns), text.lower())), (phrases, text)
    assert 200 < sum(verdicts) < 900
