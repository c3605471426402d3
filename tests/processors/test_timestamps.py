from random import Random
from types import SimpleNamespace

import pytest
import torch
from whisper.decoding import ApplyTimestampRules

from tests.processors.toy import (
    END,
    FIRST,
    SIZE,
    TEXT,
    TOY,
    allowed,
    at,
    history,
    open_ids,
    random_transcript,
    stamps,
    talkative,
)
from whisperapp.processors.timestamps import TimestampRules

RULES = TimestampRules(TOY)


def test_the_first_token_is_a_timestamp_within_one_second():
    assert allowed(RULES, []) == stamps(0, 51)


def test_a_latest_start_of_zero_forces_the_first_timestamp_and_none_frees_it():
    assert allowed(TimestampRules(TOY, 0), []) == {at(0)}
    assert allowed(TimestampRules(TOY, None), []) == stamps(0)


@pytest.mark.parametrize("tokens", [[at(0)], [at(0), 1, at(9), at(9)]])
def test_no_timestamp_follows_one_that_opens_a_segment(tokens):
    assert allowed(RULES, tokens) == TEXT | {END}


def test_a_closing_timestamp_is_followed_by_the_end_or_by_one_no_earlier():
    assert allowed(RULES, [at(0), 1, at(9)]) == {END} | stamps(9)


def test_a_segment_cannot_close_where_it_opened():
    assert allowed(RULES, [at(7), 1]) == TEXT | {END} | stamps(8)


def test_a_timestamp_is_forced_when_together_they_outweigh_every_other_token():
    logits = talkative(2)
    logits[0, FIRST:], logits[1, FIRST:] = -5.2, -5.4  # 199 of them sum to 1.10 and to 0.90.
    forced, free = RULES(logits, history([at(0), 1], [at(0), 1]))
    assert open_ids(forced) == stamps(1)
    assert open_ids(free) >= TEXT


@pytest.mark.parametrize(("tokens", "steps"), [([at(0), 1, at(49)], 50), ([at(0), 1, at(49), at(49)], 10)])
def test_the_text_cannot_end_on_a_timestamp_well_before_the_speech_does(tokens, steps):
    assert END not in allowed(RULES, tokens, speech_end=49 + steps + 1)
    assert END in allowed(RULES, tokens, speech_end=49 + steps)


def test_the_text_may_always_end_after_a_word():
    assert END in allowed(RULES, [at(0), 1], speech_end=190)


@pytest.mark.parametrize("latest_start", [None, 0.2, 1.0])
def test_the_rules_equal_openai_whispers_on_random_histories(latest_start):
    random, generator = Random(0), torch.Generator().manual_seed(0)
    rows = [random_transcript(random, random.randrange(25)) for _ in range(300)]
    logits = torch.randn(len(rows), SIZE, generator=generator) * 2
    logits[:, FIRST:] -= torch.rand(len(rows), 1, generator=generator) * 8
    logits[:, END + 1 : FIRST] = -torch.inf
    tokenizer = SimpleNamespace(no_timestamps=FIRST - 1, timestamp_begin=FIRST, eot=END)
    reference = ApplyTimestampRules(tokenizer, 1, latest_start and round(latest_start * 50))
    expected = logits.clone()
    for row, tokens in zip(expected, rows, strict=True):
        reference.apply(row[None], torch.tensor([[END + 1, *tokens]]))
    assert torch.equal(TimestampRules(TOY, latest_start)(logits, history(*rows)), expected)
