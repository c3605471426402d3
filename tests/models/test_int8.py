"""The int8 operations against the plain float32 ones. The last tests repeat them on other instruction sets."""

import math
import os
import random
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F

from tests.media import TEXTS, speech, wer
from whisperapp.audio.mel import log_mel
from whisperapp.models.checkpoint import Checkpoint
from whisperapp.models.int8 import tuned_operations
from whisperapp.models.int8.check import agrees_with_plain
from whisperapp.models.int8.isa import usable_sets
from whisperapp.models.operations import HEAD, Cursor, Operations
from whisperapp.models.whisper import Whisper

pytestmark = pytest.mark.skipif(not usable_sets(), reason="this processor has no fast int8")
plain = Operations(torch.device("cpu"), torch.float32)
# Sums in 16 bits take coarser steps on values without outliers, such as random ones.
COARSENESS = 1.5 if usable_sets() and usable_sets()[0].is_narrow else 1


@pytest.fixture(scope="module")
def ops():
    tuned = tuned_operations()
    assert tuned, "the kernels did not compile, or failed their check"
    return tuned


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def error(ours, exact):
    """The relative error of the worst row, so that one wrong row cannot hide among good ones."""
    assert ours.shape == exact.shape
    return float(((ours - exact).norm(dim=-1) / exact.norm(dim=-1)).max())


def cursor_at(slots, length=1, rows=None):
    rows = torch.tensor(rows or [[slot] for slot in slots])
    positions = torch.arange(length).repeat(len(slots), 1)
    return Cursor(torch.tensor(slots), rows, positions, range(min(slots), max(slots) + 1), length, 1500)


@pytest.mark.parametrize("case", range(24))
def test_a_linear_layer_matches_the_plain_one_on_any_shape(ops, case):
    draw = random.Random(case)
    depth, width = draw.choice([16, 100, 240, 384, 1280]), draw.choice([33, 64, 127, 200, 1001])
    leading = draw.choice([(1,), (2,), (3,), (1, 4), (5,), (2, 3, 1), (7,), (121,), (2, 125)])
    weight, x = torch.randn(width, depth) / depth**0.5, torch.randn(*leading, depth) * 2 + 1
    bias = draw.choice([None, torch.randn(width)])
    norm = draw.choice([None, (torch.rand(depth) + 0.5, torch.randn(depth))])
    residual, gelu = draw.choice([None, torch.randn(*leading, width)]), draw.random() < 0.5
    ours, exact = (each.linear(weight, bias, norm, gelu)(x, residual) for each in (ops, plain))
    assert error(ours, exact) < 0.03 * COARSENESS


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_checkpoints_give_the_same_layer(ops, dtype):
    parts, x = [torch.randn(70, 128).to(dtype), torch.randn(70).to(dtype)], torch.randn(3, 128)
    assert torch.equal(ops.linear(*parts)(x), ops.linear(*(part.float() for part in parts))(x))


@pytest.mark.parametrize("width", [3, 64, 51865])
def test_the_log_softmax_keeps_bans_and_never_passes_certainty(ops, width):
    logits = (torch.randn(5, width) * 8).masked_fill(torch.rand(5, width) < 0.3, -torch.inf)
    logits[:, 0], logits[1, -1], logits[2, 0] = 0, 1e9, 200
    logits[3, 1:], logits[3, 0] = -torch.inf, -1e30
    scores = ops.log_softmax(logits.clone())
    torch.testing.assert_close(scores, plain.log_softmax(logits), atol=2e-4, rtol=1e-6)
    assert scores.max() <= 0
    assert ops.log_softmax(torch.full((1, width), torch.nan)).isnan().all()


def worst_cases(count, depth):
    """Rows of one sign, with from 1 to all of their values large, in the pairs that one 16-bit sum takes or not."""
    rows = torch.zeros(count, depth)
    for row in rows:
        places = torch.arange(depth) if torch.rand(()) < 0.5 else torch.arange(depth).view(-1, 4)[:, :2].flatten()
        chosen = places[: int(len(places) ** torch.rand(()))]
        row[chosen] = 1 + torch.rand(len(chosen)) * torch.rand(()) ** 4
    return rows


@pytest.mark.parametrize("depth", [16, 128, 384])
def test_no_sum_overflows_even_when_inputs_point_the_same_way_as_weights(ops, depth):
    x = worst_cases(200, depth)
    x = torch.cat([x, -x])
    assert ((ops.linear(x, None)(x) / (x @ x.T)) - 1).abs().max() < 0.07


def test_no_sum_overflows_even_when_attention_points_the_same_way_as_keys_and_values(ops):
    queries, weights = worst_cases(64, HEAD), worst_cases(64, 128)
    for query, weight in zip(queries, weights, strict=True):
        keys = torch.stack([query, -query]) * 40 / query.square().sum()
        qkv = torch.cat([query.expand(2, -1), keys, torch.tensor([[1.0], [-1.0]]).expand(-1, HEAD)], 1)[None]
        assert error(ops.window_attention(qkv, None), plain.window_attention(qkv, None)) < 0.05
        values, bias = torch.cat([weight, -weight])[:, None].expand(-1, HEAD), F.pad(weight, (0, 128)).log()
        qkv, bias = F.pad(values, (2 * HEAD, 0))[None], bias.clamp(min=-30)
        assert error(ops.window_attention(qkv, bias), plain.window_attention(qkv, bias)) < 0.05


def test_an_outlier_coarsens_only_its_own_group(ops):
    weight, x = torch.randn(64, 1280), torch.randn(4, 1280)
    weight[:, :128], x[:, 0] = 0, 1e4
    assert error(ops.linear(weight, None)(x), x @ weight.T) < 0.02 * COARSENESS


def test_constant_inputs_and_zero_weights_give_the_bias(ops):
    bias, norm = torch.randn(64), (torch.ones(128), torch.zeros(128))
    assert torch.equal(ops.linear(torch.zeros(64, 128), bias)(torch.randn(1, 128))[0], bias)
    assert torch.allclose(ops.linear(torch.randn(64, 128), bias, norm)(torch.ones(1, 128))[0], bias)


def test_gelu_is_right_over_its_whole_range(ops):
    values = torch.cat([torch.linspace(-12, 12, 2001), torch.tensor([-1e4, 1e4])])
    ours = ops.linear(torch.zeros(len(values), 16), values, gelu=True)(torch.zeros(1, 16))
    assert (ours[0] - F.gelu(values)).abs().max() < 1e-4


@pytest.mark.parametrize("windows", [1, 2])
def test_overlapping_and_strided_rows_are_read_as_their_copies(ops, windows):
    layer, x = ops.linear(torch.randn(64, 96), None), torch.randn(windows, 960)
    for view in x.unfold(1, 96, 64), x.view(windows, 96, 10).mT:
        assert torch.equal(layer(view), layer(view.contiguous()))


def test_a_layer_gives_its_rows_as_an_embedding(ops):
    weight, tokens = torch.randn(201, 128), torch.tensor([[[0, 200, 64]], [[63, 17, 17]]])
    assert error(ops.linear(weight, None).rows(tokens), weight[tokens]) < 0.015


def test_a_large_result_is_not_reused_while_a_view_of_it_lives(ops):
    layer = ops.linear(torch.randn(1024, 16), None)
    view = layer(torch.randn(256, 16))[3]
    kept = view.clone()
    layer(torch.randn(256, 16))
    assert torch.equal(view, kept)


def test_wrong_shapes_are_refused_before_memory_is_touched(ops):
    layer, memory = ops.linear(torch.randn(64, 128), None), ops.new_cross_kv(1, 1500, HEAD)
    for mistake in (
        lambda: layer(torch.zeros(1, 64)),
        lambda: layer(torch.zeros(2, 128), residual=torch.zeros(1, 64)),
        lambda: ops.write_window(memory, 1, torch.zeros(1, 10, 2 * HEAD), None),
        lambda: ops.window_attention(torch.zeros(1, 2000, 3 * HEAD), None),
        lambda: ops.cross_attention(torch.zeros(1, 1, HEAD), memory, cursor_at([1])),
        lambda: ops.causal_attention(torch.zeros(1, 1, 5, 3 * HEAD), ops.new_self_kv(1, 4, HEAD), cursor_at([0], 5)),
    ):
        with pytest.raises(ValueError, match=r"shape|fit"):
            mistake()


@pytest.mark.parametrize(("frames", "biased"), [(1, False), (6, True), (128, False), (131, True), (1500, False)])
def test_encoder_attention_matches_the_plain_one(ops, frames, biased):
    qkv, bias = torch.randn(2, frames, 6 * HEAD), torch.randn(frames) if biased else None
    assert error(ops.window_attention(qkv, bias), plain.window_attention(qkv, bias)) < 0.08


def test_offsets_shared_by_all_keys_and_values_cost_no_precision(ops):
    qkv, offsets = torch.randn(1, 200, 3 * HEAD), torch.randn(3 * HEAD) * 100
    offsets[:HEAD] = 0
    assert error(ops.window_attention(qkv + offsets, None) - offsets[-HEAD:], plain.window_attention(qkv, None)) < 0.08


def test_many_faint_frames_far_from_a_peak_still_count(ops):
    qkv, bias = torch.zeros(1, 1500, 3 * HEAD), torch.full((1500,), -7.0)
    qkv[0, 128:, -HEAD:], bias[0], bias[1:128] = 1, 0, -torch.inf
    assert error(ops.window_attention(qkv, bias), plain.window_attention(qkv, bias)) < 0.01 * COARSENESS


@pytest.mark.parametrize("queries", [1, 5, 130])
def test_windows_of_different_lengths_use_any_slots_whatever_those_held_before(ops, queries):
    stale, q, slots = torch.full((1, 1500, 4 * HEAD), torch.nan), torch.randn(3, queries, 2 * HEAD), [4, 1, 2]
    windows = [(torch.randn(1, frames, 4 * HEAD), torch.randn(frames)) for frames in (301, 1500, 7)]

    def attended(each):
        cross_kv = each.new_cross_kv(5, 1500, 2 * HEAD)
        for slot in range(5):
            each.write_window(cross_kv, slot, stale, None)
        for slot, window in zip(slots, windows, strict=True):
            each.write_window(cross_kv, slot, *window)
        return each.cross_attention(q, cross_kv, cursor_at(slots))

    assert error(attended(ops), attended(plain)) < 0.08


def test_a_slot_that_was_never_written_is_silent(ops):
    assert not ops.cross_attention(torch.randn(1, 2, HEAD), ops.new_cross_kv(1, 1500, HEAD), cursor_at([0])).any()


def test_keys_are_read_back_less_their_mean(ops):
    kv, cross_kv = torch.randn(2, 333, 4 * HEAD) + 3, ops.new_cross_kv(3, 1500, 2 * HEAD)
    for slot, window in zip([2, 0], kv.split(1), strict=True):
        ops.write_window(cross_kv, slot, window, None)
    keys, read = kv[..., HEAD : 2 * HEAD], ops.read_keys(cross_kv, torch.tensor([2, 0]), 1, 300)
    assert error(read, (keys - keys.mean(1, keepdim=True))[:, :300]) < 0.015


@pytest.mark.parametrize("rows", [[[5], [2]], [[5, 0, 6], [2, 3, 1]]])
def test_causal_attention_follows_each_windows_position_and_each_beams_ancestry(ops, rows):
    caches = {each: each.new_self_kv(7, 40, 2 * HEAD).fill_(torch.nan) for each in (ops, plain)}
    first, g = cursor_at([5, 2], 33, rows), len(rows[0])
    passes = [(torch.randn(2, g, 33, 6 * HEAD), first)]
    ancestry = first.rows.gather(1, torch.randint(g, (2, g * 50))).view(2, g, 50)[..., :36] if g > 1 else None
    for step in range(3):
        cursor = replace(first, positions=torch.tensor([[33], [14]]) + step, span=36, ancestry=ancestry)
        passes.append((torch.randn(2, g, 1, 6 * HEAD), cursor))
    for qkv, cursor in passes:
        assert error(*(each.causal_attention(qkv, cache, cursor) for each, cache in caches.items())) < 0.003


def test_results_do_not_depend_on_the_batch_or_on_how_threads_share_cores(ops):
    layer, x = ops.linear(torch.randn(3 * HEAD, 128) / 11, None), torch.randn(2, 250, 128)
    alone = torch.cat([ops.window_attention(layer(window[None]), None) for window in x])

    def work(first):
        for turn in range(first, first + 30):
            ops.share_cores(1 + turn % 4)
            assert torch.equal(ops.window_attention(layer(x), None), alone)

    threads = torch.get_num_threads()
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(3)))
    assert torch.get_num_threads() == threads


@pytest.mark.parametrize("keep", [None, 600])
def test_the_tiny_model_predicts_what_it_does_in_float32(ops, keep):
    checkpoint, mel = Checkpoint("tiny"), log_mel(torch.from_numpy(speech("medium"))[None], 80)
    exact, ours = (Whisper(checkpoint.weights(), checkpoint.dimensions, each) for each in (plain, ops))
    caches = {model: model.decoder.new_cache(1) for model in (exact, ours)}
    for model, cache in caches.items():
        model.decoder.fill_cross_kv(model.encoder(mel, keep), cache, [0])

    def predict(model, tokens):
        states = model.decoder(tokens[:, None], cursor_at([0], tokens.shape[1]), caches[model])
        return model.decoder.logits(states)[0, 0].log_softmax(1)

    tokens = torch.tensor([[checkpoint.generation["decoder_start_token_id"]]])
    for _ in range(16):
        tokens = torch.cat([tokens, predict(exact, tokens)[-1:].argmax(1, keepdim=True)], dim=1)
    assert F.kl_div(predict(ours, tokens), predict(exact, tokens), reduction="batchmean", log_target=True) < 0.01


def test_the_whole_engine_transcribes_in_int8(tiny):
    assert tiny.precision == "int8"
    transcript = tiny.transcribe(speech("short"), word_timestamps=True, beam_size=2)
    assert wer(TEXTS["short"], transcript.text) == 0
    assert len(transcript.segments[0].words) == len(TEXTS["short"].split())


def test_the_inner_loop_of_the_product_keeps_its_sums_in_registers():
    from benchmarks.inner_loop import PRODUCT, inner_loop

    loop = inner_loop()
    assert len(PRODUCT.findall(loop)) >= math.prod(usable_sets()[0].tile)
    assert not re.search(r"mm\d+, -?\d*\(%r[sb]p\)|\bst[rp]\s+q", loop), loop  # A vector stored on the stack.


def test_the_self_check_notices_a_wrong_operation(ops):
    class Unbiased(type(ops)):
        def window_attention(self, qkv, bias):
            return super().window_attention(qkv, None)

    assert not agrees_with_plain(Unbiased())


@pytest.mark.parametrize(("variable", "value"), [("ATEN_CPU_CAPABILITY", "default"), ("ONEDNN_MAX_CPU_ISA", "SSE41")])
def test_without_fast_instructions_the_plain_path_is_taken(monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    assert tuned_operations.__wrapped__() is None


def test_torchs_cap_on_instructions_is_ours_too(monkeypatch):
    monkeypatch.setenv("ATEN_CPU_CAPABILITY", "avx2")
    assert {isa.name for isa in usable_sets()} <= {"AVX2"}


def test_each_set_can_be_asked_for_by_name(monkeypatch):
    for isa in usable_sets():
        monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", isa.name)
        assert usable_sets()[0] == isa


@pytest.mark.parametrize("name", [isa.name for isa in usable_sets()[1:]])
def test_other_instruction_sets_pass_these_tests_with_nowhere_to_cache(name):
    settings = {"ONEDNN_MAX_CPU_ISA": name, "NUMBA_CACHE_DIR": ""}
    settings["NUMBA_CACHE_LOCATOR_CLASSES"] = "UserProvidedCacheLocator"
    chosen = "not other_instruction and not tiny_model and not whole_engine and not inner_loop and not by_name"
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__, "-k", chosen]
    run = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout
