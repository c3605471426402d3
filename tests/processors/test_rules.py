from random import Random

import pytest
import torch
import transformers

from tests.processors.toy import END, SIZE, TOY, allowed, at, banned, history, open_ids, random_transcript, talkative
from whisperapp.processors.chain import Chain
from whisperapp.processors.hotwords import ONWARD, OPENING, Hotwords, frequency_ranks
from whisperapp.processors.masks import ForcedTokens, Mask, MinimumLength, OpeningMasks
from whisperapp.processors.repetition import NoRepeatedNgrams, RepeatPenalties
from whisperapp.processors.sequences import SuppressedSequences
from whisperapp.processors.vocabulary import Vocabulary


def change(processor, tokens):
    difference = processor(talkative(), history(tokens))[0, :END]
    return {token: amount for token, amount in enumerate(difference.tolist()) if amount}


def test_a_history_gives_its_last_tokens_and_its_text_newest_first():
    rows = history([at(0), 4, at(3), at(3), 5], [7], litter=2)
    assert rows.recent(3).tolist() == [[5, at(3), at(3)], [7, -1, -1]]
    assert rows.text(TOY, 3).tolist() == [[5, 4, TOY.spare], [7, TOY.spare, TOY.spare]]
    assert rows.text(TOY, 50).shape == rows.recent(50).shape == (2, 50)


def test_a_fixed_mask_holds_at_every_step_and_an_opening_one_only_at_its_position():
    mask = Chain(TOY, [Mask(TOY.ban([1])), OpeningMasks([TOY.ban([2]), TOY.ban([3])])])
    assert [banned(mask, [0] * length) for length in range(4)] == [{1, 2}, {1, 3}, {1}, {1}]


def test_a_bias_is_added_to_its_tokens():
    assert change(Mask(TOY.bias({2: 1.5, 3: -4})), [1]) == {2: 1.5, 3: -4}


def test_the_text_cannot_end_before_its_minimum_length():
    assert [banned(MinimumLength(TOY, 2), [0] * length) for length in range(3)] == [{END}, {END}, set()]


def test_a_forced_token_is_the_only_choice_at_its_position():
    forced = ForcedTokens(TOY, {0: 7, 2: 3}, limit=5)
    assert (allowed(forced, []), banned(forced, [7]), allowed(forced, [7, 1])) == ({7}, set(), {3})


def test_the_end_is_forced_at_the_length_limit_and_past_it():
    forced = ForcedTokens(TOY, {}, limit=2)
    assert banned(forced, [1]) == set()
    assert allowed(forced, [1, 1]) == allowed(forced, [1, 1, 1]) == {END}


def test_a_suppressed_sequence_loses_its_last_token_once_the_rest_is_written():
    rule = SuppressedSequences(TOY, [(0, 2), (0, 0, 3), (0, 0, 4), (at(5), 6)])
    assert [banned(rule, tokens) for tokens in ([], [0], [0, 0], [0, 1], [at(5)])] == [
        set(),
        {2},
        {2, 3, 4},
        set(),
        {6},
    ]


def test_the_repetition_penalty_divides_positive_logits_and_multiplies_negative_ones_once():
    logits = talkative()
    logits[0, :3] = torch.tensor([4.0, -4.0, 4.0])
    assert RepeatPenalties(TOY, factor=2)(logits, history([0, 1, 0, 1]))[0, :3].tolist() == [2, -8, 4]


def test_the_presence_penalty_is_subtracted_once():
    assert change(RepeatPenalties(TOY, amount=1.5), [3, 3, 4]) == {3: -1.5, 4: -1.5}


def test_penalties_leave_timestamps_and_the_end_alone():
    penalised = RepeatPenalties(TOY, 2, 1)(talkative(), history([at(0), 1, at(5)], litter=END))
    assert torch.equal(penalised[:, END:], talkative()[:, END:])


def test_an_ngram_cannot_be_written_twice():
    assert banned(NoRepeatedNgrams(TOY, 3), [1, 2, 3, 1, 2, 4, 5, 2, 6, 1, 2]) == {3, 4}
    assert banned(NoRepeatedNgrams(TOY, 1), [1, 2]) == {1, 2}
    assert banned(NoRepeatedNgrams(TOY, 64), [1, 1, 1]) == set()


def test_rising_timestamps_hide_no_loop_and_may_repeat_themselves():
    assert banned(NoRepeatedNgrams(TOY, 3), [at(0), 1, 2, at(4), at(4), 1, 2, at(8), at(8)]) == {1}
    assert banned(NoRepeatedNgrams(TOY, 1), [at(0), 1, at(4)]) == {1}


def test_a_hotword_is_boosted_along_its_branch_even_across_segments():
    boost = Hotwords(TOY, range(END), [(1, 2, 3), (1, 4), (5,)], unprompted=[(6, 7)], strength=0.5)
    assert change(boost, [9]) == change(boost, [1, 2, 3]) == {}
    assert change(boost, [9, 1]) == {2: ONWARD / 2, 4: ONWARD / 2}
    assert change(boost, [1, 2]) == change(boost, [1, at(3), at(3), 2]) == {3: ONWARD / 2}
    assert change(boost, [6]) == {7: ONWARD / 2}


def test_a_hotwords_first_token_gets_more_the_rarer_it_is_and_the_shorter_the_list():
    def openings(others):
        phrases = [(260, 1), (2000, 1), (40000, 1), *((1, other) for other in range(others))]
        boost = Hotwords(Vocabulary(50000, 50002, 50003), range(50000), phrases, unprompted=[(30000, 1)])
        return boost(torch.zeros(1, 50003), history([0]))[0, [260, 30000, 2000, 40000]].tolist()

    common, unprompted, middling, rare = openings(0)
    assert 0 == common == unprompted < openings(1000)[2] < middling < rare == OPENING


def test_a_tokens_rarity_is_judged_within_its_script():
    assert frequency_ranks(tuple(text.encode() for text in [" the", "的", "ing", " и", "王", " Rare"])) == [
        0,
        0,
        1,
        0,
        1,
        2,
    ]


def test_a_ban_beats_a_users_processor_and_a_forced_token_beats_a_ban():
    def insist(logits, _):
        return logits.index_fill(1, torch.tensor([1]), torch.inf)

    chain = Chain(TOY, [ForcedTokens(TOY, {1: 1}, limit=9), Mask(TOY.ban([1]))], own=[insist])
    free, forced = chain(talkative(2), history([], [2]))
    assert (free[1], forced[1]) == (-torch.inf, 0)


@pytest.mark.parametrize("value", [torch.nan, -torch.inf])
def test_a_row_with_nothing_left_ends(value):
    chain = Chain(TOY, own=[lambda logits, _: torch.full_like(logits, value)], rules=[MinimumLength(TOY, 5)])
    (scores,) = chain(talkative(), history([1]))
    assert open_ids(scores) == {END}
    assert scores[END] == 0


def test_a_banned_end_stays_banned_while_anything_else_is_possible():
    assert banned(Chain(TOY, rules=[MinimumLength(TOY, 5)]), [1]) == {END}


def test_a_chain_sees_a_history_that_was_refilled_in_place():
    chain, rows = Chain(TOY, rules=[NoRepeatedNgrams(TOY, 1)]), history([1])
    chain(talkative(), rows)
    rows.tokens[0, 0] = 2
    assert chain(talkative(), rows)[0, :3].isfinite().tolist() == [True, True, False]


SEQUENCES = [[0, 1], [1, 1, 2], [2, 0, 1, 3], [1, 3]]
PEERS = {
    "repetition": (RepeatPenalties(TOY, 1.7), transformers.RepetitionPenaltyLogitsProcessor(1.7)),
    **{f"{n}-gram": (NoRepeatedNgrams(TOY, n), transformers.NoRepeatNGramLogitsProcessor(n)) for n in (1, 2, 4)},
    "sequences": (SuppressedSequences(TOY, SEQUENCES), transformers.NoBadWordsLogitsProcessor(SEQUENCES)),
    "minimum": (MinimumLength(TOY, 9), transformers.MinLengthLogitsProcessor(9, END)),
    "limit": (ForcedTokens(TOY, {}, 23), transformers.ForcedEOSTokenLogitsProcessor(24, END)),
    "forced": (ForcedTokens(TOY, {4: 6}, 99), transformers.ForcedEOSTokenLogitsProcessor(5, 6)),
    "suppressed": (Mask(TOY.ban([2, 7])), transformers.SuppressTokensLogitsProcessor([2, 7])),
    "bias": (Mask(TOY.bias({3: 2.5})), transformers.SequenceBiasLogitsProcessor({(3,): 2.5})),
    "opening": (
        OpeningMasks([TOY.ban([])] * 4 + [TOY.ban([2])]),
        transformers.SuppressTokensAtBeginLogitsProcessor([2], 4),
    ),
}


@pytest.mark.parametrize("name", PEERS)
def test_a_rule_equals_that_of_transformers_on_rows_of_different_lengths(name):
    ours, theirs = PEERS[name]
    random = Random(name)
    rows = [[random.randrange(4) for _ in range(4 + row % 20)] for row in range(100)]
    logits = torch.randn(len(rows), SIZE, generator=torch.Generator().manual_seed(0))
    logits[:, TOY.spare] = -torch.inf
    expected = torch.cat([theirs(torch.tensor([row]), logits[None, index].clone()) for index, row in enumerate(rows)])
    torch.testing.assert_close(ours(logits, history(*rows, litter=1)), expected)


@pytest.mark.parametrize("name", ["repetition", "2-gram", "4-gram"])
def test_rules_against_repeats_act_as_if_there_were_no_timestamps(name):
    random, rule = Random(0), PEERS[name][0]
    rows = [random_transcript(random, length, words=2) for length in range(60)]
    text = [[token for token in row if token < END] for row in rows]
    assert torch.equal(rule(talkative(60) + 1, history(*rows)), rule(talkative(60) + 1, history(*text)))
