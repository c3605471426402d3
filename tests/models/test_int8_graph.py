"""A replayed pass of the decoder against one that Python starts kernel by kernel."""

import random
from dataclasses import replace

import pytest
import torch

from tests.models.miniature import miniature, one_window
from whisperapp.models.checkpoint import Checkpoint
from whisperapp.models.int8 import operations, tuned_operations
from whisperapp.models.int8.isa import usable_sets
from whisperapp.models.operations import Operations
from whisperapp.models.whisper import Whisper

pytestmark = pytest.mark.skipif(not usable_sets(), reason="this processor has no fast int8")
SLOTS = 4


def loaded(checkpoint, ops):
    decoder = Whisper(checkpoint.weights(), checkpoint.dimensions, ops).decoder
    cache, generator = decoder.new_cache(SLOTS, 3 * SLOTS), torch.Generator().manual_seed(0)
    for slot in range(SLOTS):
        features = torch.randn(1, 100 + 70 * slot, checkpoint.dimensions.width, generator=generator)
        decoder.fill_cross_kv(one_window(features), cache, [slot])
    return decoder, cache


@pytest.fixture(scope="module")
def pruned(tmp_path_factory):
    """Its MLPs have a width that no kernel reads."""
    miniature(decoder_ffn_dim=75).save_pretrained(folder := tmp_path_factory.mktemp("pruned"))
    return Checkpoint(str(folder))


def test_replays_give_the_same_bits_for_any_slots_beams_and_positions(pruned, monkeypatch):
    monkeypatch.setattr(operations, "MOST_GRAPHS", 5)
    draw, ops = random.Random(0), tuned_operations()
    (decoder, cache), (_, other) = loaded(pruned, ops), loaded(pruned, ops)
    for turn in range(80):
        if turn == 40:
            cache.grow(5 * SLOTS)
        slots, g, position = draw.sample(range(SLOTS), draw.randint(1, SLOTS)), draw.randint(1, 3), draw.randrange(30)
        rows = torch.tensor([[slot + SLOTS * beam for beam in range(g)] for slot in slots])
        ancestry = torch.tensor([[draw.choices(own, k=position + 1) for _ in own] for own in rows.tolist()])
        cursor = replace(decoder.from_start(slots, position + 1), rows=rows, ancestry=ancestry if g > 1 else None)
        cursor = replace(cursor, positions=cursor.positions[:, -1:])
        tokens = torch.tensor(draw.choices(range(96), k=rows.numel())).view(*rows.shape, 1)
        replayed = decoder(tokens, cursor, cache)
        with monkeypatch.context() as patch:
            patch.setattr(operations, "LONGEST_RECORDED", 0)
            assert torch.equal(replayed, decoder(tokens, cursor, other))
    assert (len(cache.graphs), len(other.graphs)) == (5, 0)


def test_a_pruned_model_gives_what_it_does_in_float32(pruned):
    plain = Operations(torch.device("cpu"), torch.float32)
    ours, exact = (
        decoder(torch.tensor([[[1, 2, 3]]]), decoder.from_start([2], 3), cache)
        for decoder, cache in (loaded(pruned, ops) for ops in (tuned_operations(), plain))
    )
    assert (ours - exact).norm() < 0.03 * exact.norm()
