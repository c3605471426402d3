"""Chains built from options, on the real vocabulary and made-up logits."""

import copy
import re
from dataclasses import dataclass, replace
from functools import cache
from random import Random

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from whisper.tokenizer import get_tokenizer

from tests.processors.toy import history, open_ids
from whisperapp import OptionError, Options, Tokenizer
from whisperapp.engine.graphs import padded_bound
from whisperapp.models.checkpoint import Checkpoint
from whisperapp.pipeline.steering import build_chain
from whisperapp.processors.history import History
from whisperapp.processors.tables import SlotTables

END, ZERO, SIZE = 50257, 50364, 51865
EVERYTHING = {
    "hotwords": ["Zbigniew", "New York"],
    "banned_words": ["cat", "你好"],
    "repetition_penalty": 1.3,
    "presence_penalty": 0.5,
    "no_repeat_ngram_size": 2,
    "min_new_tokens": 6,
    "max_new_tokens": 9,
    "suppress_tokens": [-1, 300],
    "begin_suppress_tokens": [301],
    "suppress_sequences": [[302], [303, 304]],
    "allowed_tokens": range(200, 2000),
    "first_allowed_tokens": [301, 305],
    "forced_tokens": {3: 306},
    "token_bias": {307: 5},
    "max_initial_timestamp": 0,
    "top_k": 50,
    "top_p": 0.9,
}


@cache
def load(model="tiny"):
    checkpoint = Checkpoint(model)
    return Tokenizer(checkpoint), checkpoint


def chain(device="cpu", **options):
    return build_chain(Options.parse(**options), *load(), device)


def choices(tokens, **options):
    logits = torch.zeros(1, SIZE)
    logits[:, ZERO:] = -20
    return open_ids(chain(**options)(logits, history(tokens))[0])


@pytest.mark.parametrize("model", ["tiny", "tiny.en"])
@pytest.mark.parametrize("listed", [True, False])
def test_the_usual_bans_are_openai_whispers_even_if_the_checkpoint_lists_none(model, listed):
    tokenizer, checkpoint = load(model)
    if not listed:
        checkpoint = copy.copy(checkpoint)
        checkpoint.generation = {"suppress_tokens": []}
    rules = build_chain(Options(without_timestamps=True), tokenizer, checkpoint, "cpu")
    first, later = rules(torch.zeros(2, tokenizer.size), history([], [300]))
    theirs = get_tokenizer(model == "tiny")
    assert open_ids(later) == set(range(theirs.eot + 1)) - set(theirs.non_speech_tokens)
    assert open_ids(later) - open_ids(first) == {*theirs.encode(" "), theirs.eot}


def test_control_tokens_stay_banned_whatever_the_list():
    assert choices([ZERO, 300], suppress_tokens=[]) == {*range(END + 1), *range(ZERO + 1, SIZE)}


def test_minus_one_stands_for_the_usual_list():
    assert choices([ZERO], suppress_tokens=[-1, 300]) == choices([ZERO]) - {300}


def test_a_hotword_can_be_written_though_its_symbols_are_usually_suppressed():
    assert choices([ZERO], hotwords="TCP/IP") - choices([ZERO]) == set(load()[0].encode("/"))


@pytest.mark.parametrize(
    ("hotword", "written"), [("zyntrax", " Zyntrax"), ("Zyntrax", " anti-Zyntrax"), ("王小明", "我是王小明")]
)
def test_a_hotword_is_carried_on_however_running_text_writes_it(hotword, written):
    *begun, last = load()[0].encode(written)
    scores = chain(hotwords=hotword, without_timestamps=True)(torch.zeros(1, SIZE), history(begun))
    assert scores.argmax() == last


def test_allowed_tokens_leave_the_end_and_the_timestamps_open():
    assert choices([ZERO, 300], allowed_tokens=[300, 301]) == {300, 301, END, *range(ZERO + 1, SIZE)}


def test_rules_for_the_first_token_reach_the_text_behind_the_opening_timestamp():
    assert choices([], first_allowed_tokens=[300]) == choices([])
    assert (
        choices([ZERO], first_allowed_tokens=[300])
        == choices([], first_allowed_tokens=[300], without_timestamps=True)
        == {300}
    )
    assert choices([], first_allowed_tokens=[ZERO + 5]) == {ZERO + 5}
    assert choices([ZERO], begin_suppress_tokens=[300]) == choices([ZERO]) - {300}


def test_a_banned_word_is_not_begun_when_no_allowed_token_could_make_it_longer():
    cat, dog = load()[0].encode(" cat dog")
    assert cat in choices([ZERO], banned_words="cat")
    assert choices([ZERO], banned_words="cat", allowed_tokens=[cat, dog]) == {dog, END}


def test_options_that_steer_alike_share_a_chain():
    @dataclass
    class Unhashable:
        def __call__(self, logits, _):
            return logits

    own = Unhashable()
    assert chain() is chain(language="fr", beam_size=3, seed=4, initial_prompt="Hello")
    assert chain(processors=own) is chain(processors=[own]) is not chain(processors=Unhashable())


def test_a_processor_that_returns_no_logits_is_named():
    with pytest.raises(OptionError, match="must return logits"):
        choices([], processors=lambda logits, _: None)


@pytest.mark.parametrize(
    "options",
    [
        {"suppress_tokens": [SIZE]},
        {"begin_suppress_tokens": [-1]},
        {"suppress_sequences": [[1, SIZE]]},
        {"suppress_sequences": [[]]},
        {"allowed_tokens": []},
        {"first_allowed_tokens": [END + 1]},
        {"forced_tokens": {1: ZERO}, "without_timestamps": True},
        {"forced_tokens": {224: 300}},
        {"forced_tokens": [(1, 300), (1, 301)]},
        {"token_bias": {300: 1e39}},
        {"min_new_tokens": 225},
        {"hotwords": "a" * 101},
    ],
)
def test_a_bad_id_or_range_is_refused_by_name(options):
    with pytest.raises(OptionError, match=next(iter(options))):
        chain(**options)


def test_no_combination_gives_nan_or_nothing_to_choose_or_breaks_a_ban():
    random, generator, tokenizer = Random(0), torch.Generator().manual_seed(0), load()[0]
    tempting = tokenizer.encode(" cat Cat c.at你好") + list(range(300, 306))
    wild = torch.tensor([torch.nan, torch.inf, -torch.inf, 3e38, -3e38, 0])
    extremes = [
        {"without_timestamps": True, "max_initial_timestamp": None},
        {"allowed_tokens": tempting[:3], "no_repeat_ngram_size": 1},
        {"suppress_tokens": range(END, SIZE)},
        {"token_bias": {END: -1e9, 304: 1e9}, "repetition_penalty": 0.01},
        {"processors": lambda logits, _: logits + wild[torch.randint(6, (SIZE,), generator=generator)]},
    ]
    for _ in range(20):
        options = dict(random.sample(sorted(EVERYTHING.items()), 9)) | {"max_new_tokens": 9}
        for extreme in random.sample(extremes, 2):
            options |= extreme
        rules, rows = chain(**options), [[], [], []]
        for _ in range(10):
            logits = torch.randn(3, SIZE, generator=generator)
            logits[:, tempting] += 12
            scores = rules(logits, history(*rows))
            assert scores.softmax(1).isfinite().all() and (scores.amax(1) > -12).all(), options
            tokens = rules.sample(scores, history(*rows), torch.tensor([0, 0.5, 1]), torch.rand(3, generator=generator))
            assert scores.gather(1, tokens[:, None]).isfinite().all(), options
            rows = [row if END in row else [*row, token] for row, token in zip(rows, tokens.tolist(), strict=True)]
        for row in rows:
            assert row[-1] == END, options
            assert "suppress_sequences" not in options or 302 not in row
            assert "banned_words" not in options or not re.search(r"(?i)\bcat\b|你好", tokenizer.decode(row))


@pytest.mark.parametrize("rounded", [int, padded_bound])
def test_rows_with_different_settings_get_the_scores_and_draws_that_they_get_alone(rounded):
    random, generator, tokenizer = Random(0), torch.Generator().manual_seed(0), load()[0]
    tempting, tables = tokenizer.encode(" cat dog Zbigniew New York你好") + list(range(300, 306)), SlotTables(5)
    others = [
        {},
        {"without_timestamps": True, "max_initial_timestamp": None},
        {"hotwords": [f"New Item{number}" for number in range(300)], "no_repeat_ngram_size": 4, "top_k": 3},
        {"banned_words": ["dog", "new york"], "presence_penalty": 3, "max_new_tokens": 40},
        {"processors": lambda logits, history: logits.roll(1, 1) + history.lengths[:, None]},
    ]
    chains = [chain(**dict(random.sample(sorted(EVERYTHING.items()), 5)) | other) for other in others * 2]
    for _ in range(40):
        slots, chosen = random.sample(range(5), 3), random.choices([*chains, chain()], k=3)
        rows = [random.choices(tempting, k=random.randrange(9)) for _ in slots]
        logits, heat, draws = (
            torch.randn(3, SIZE, generator=generator),
            torch.ones(3),
            torch.rand(3, generator=generator),
        )
        logits[:, tempting] += 8
        combined, _ = tables.combine(slots, chosen, rounded)
        together = replace(history(*rows), slots=torch.tensor(slots))
        scores = combined(logits.clone(), together)
        drawn = combined.sample(scores, together, heat, draws)
        for row, (own, tokens) in enumerate(zip(chosen, rows, strict=True)):
            alone = own(logits[row, None].clone(), history(tokens))
            assert torch.equal(scores[row], alone[0])
            assert drawn[row] == own.sample(alone, history(tokens), heat[:1], draws[row, None])


class OnlyOnTheDevice(TorchDispatchMode):
    """Meta tensors have no values, so a read-back or a shape that depends on them raises."""

    calls = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        devices = {leaf.device.type for leaf in tree_leaves((args, kwargs, result)) if isinstance(leaf, torch.Tensor)}
        assert devices == {"meta"}, operation
        self.calls += 1
        return result


def test_a_step_with_every_processor_stays_on_the_device_and_takes_the_same_calls_for_any_rows():
    rules, calls = chain("meta", **EVERYTHING), []
    for rows in (1, 2, 40):  # The first step may also make constants that are kept.
        ids, reals = torch.empty(rows, dtype=torch.int64, device="meta"), torch.empty(rows, device="meta")
        state, logits = (
            History(ids.new_empty(rows, 16), ids, ids, ids),
            reals.new_empty(rows, SIZE, dtype=torch.float16),
        )
        with OnlyOnTheDevice() as watch:
            scores = rules(logits, state)
            tokens = rules.sample(scores, state, reals, reals)
        assert (scores.dtype, scores.shape, tokens.shape) == (torch.float32, (rows, SIZE), (rows,))
        calls.append(watch.calls)
    assert calls[1] == calls[2]
