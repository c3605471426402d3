"""The kernels against the plain float32 operations: on a GPU, or under the interpreter, as test_no_gpu.py runs them."""

import os
from dataclasses import replace
from random import Random

import pytest
import torch

pytest.importorskip("triton")

from tests.engine.gpu import MODEL
from tests.media import TEXTS, speech, wer
from whisperapp import Transcriber
from whisperapp.engine import engine
from whisperapp.models.cuda import attention, check, cross_kv, encoder, norm
from whisperapp.models.cuda.operations import CudaOperations, Kernel
from whisperapp.models.operations import HEAD, Cursor, Operations
from whisperapp.models.packing import Packing

IS_INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning") if IS_INTERPRETED else pytest.mark.cuda
DEVICE = torch.device("cpu" if IS_INTERPRETED else "cuda")
PLAIN, WIDTH = Operations(torch.device("cpu"), torch.float32), 2 * HEAD
USUAL = set(Kernel) - {Kernel.KV8, Kernel.FLOAT8}
SIZES = (65, 0), (1, 1), (300, 140)  # Windows' lengths, and their frames without a bias.
TOLERANCES = {torch.float32: 2e-5, torch.float16: 4e-3, torch.bfloat16: 3e-2}


@pytest.fixture(params=TOLERANCES, ids=str)
def dtype(request):
    if request.param == torch.bfloat16 and (IS_INTERPRETED or torch.cuda.get_device_capability() < (8, 0)):
        pytest.skip("no products in bfloat16 here")
    return request.param


def tuned(dtype, *more, multiprocessors=1):
    return CudaOperations(DEVICE, dtype, USUAL.union(more), multiprocessors)


def agree(case, ops, tolerance=None):
    """`case` takes operations and a source of random tensors, and yields results."""

    def results(ops):
        generator = torch.Generator().manual_seed(1)
        return [
            each.cpu().float() for each in case(ops, lambda *size: ops.place(torch.randn(size, generator=generator)))
        ]

    for ours, exact in zip(results(ops), results(PLAIN), strict=True):
        assert ours.shape == exact.shape
        assert (ours - exact).abs().max() <= (tolerance or TOLERANCES[ops.dtype]) * exact.abs().max()


def at_slots(ops, slots, is_live=None):
    places = ops.integers(slots)
    return Cursor(places, places, places, range(5), 1, 300, is_live=is_live and ops.integers(is_live).bool())


@pytest.mark.parametrize(("multiprocessors", "queries", "kv8"), [(1, 19, False), (8, 2, False), (4, 5, True)])
def test_cross_attention_reads_each_slots_own_frames_and_nothing_older(dtype, multiprocessors, queries, kv8):
    def case(ops, random):
        cache = ops.new_cross_kv(5, 300, WIDTH)
        stale, packing = (check.random_packing(ops, random, *sizes) for sizes in ([(200, 0)] * 2, SIZES))
        ops.write_cross_kv(cache, [3, 0], random(1, 400, 2 * WIDTH) * torch.nan, stale)
        ops.write_cross_kv(cache, [3, 0, 4], random(1, 366, 2 * WIDTH), packing)
        yield ops.cross_attention(random(3, queries, WIDTH), cache, at_slots(ops, [4, 0, 3]))
        yield ops.read_keys(cache, ops.integers([4, 3]), 1, 65)

    agree(case, tuned(dtype, *[Kernel.KV8] * kv8, multiprocessors=multiprocessors), 0.04 if kv8 else None)


@pytest.mark.parametrize(("multiprocessors", "kv8"), [(1, False), (4, False), (4, True)])
def test_an_overflow_shows_in_its_own_window_and_a_dead_one_reads_nothing(multiprocessors, kv8):
    ops = tuned(torch.float16, *[Kernel.KV8] * kv8, multiprocessors=multiprocessors)
    cache, kv = ops.new_cross_kv(5, 300, WIDTH), ops.place(torch.ones(3, 100, 2 * WIDTH))
    kv[:2, 70] = torch.nan
    ops.write_cross_kv(
        cache, [0, 1, 2], kv.view(1, 300, -1), Packing.of([(100, 100)] * 3, kv.new_zeros(300), ops.integers)
    )
    live, dead, sound = ops.cross_attention(kv[:, :2, :WIDTH], cache, at_slots(ops, [0, 1, 2], [1, 0, 1]))
    assert live.isnan().all() and (dead == 0).all() and ((sound - 1).abs() < 0.01).all()


@pytest.mark.parametrize("beams", [1, 3])
def test_self_attention_follows_beams_through_reused_rows(dtype, beams):
    def case(ops, random):
        chance, cache = Random(0), ops.new_self_kv(7, 80, WIDTH).fill_(torch.nan)
        rows, slots = ops.integers([[5, 0, 3][:beams], [1, 6, 2][:beams]]), ops.integers([0, 1])
        cache[5, :60] = random(60, 2 * WIDTH)
        prompt = Cursor(slots, rows[:, :1], ops.integers([range(60, 63), range(3)]), range(2), 63, 0)
        yield ops.causal_attention(random(2, 1, 3, 3 * WIDTH), cache, prompt)
        ancestry = rows[:, :1, None].repeat(1, beams, 80)
        for step in range(4):
            positions = ops.integers([[63 + step], [step]])
            ancestry.scatter_(2, positions[..., None].expand(2, beams, 1), rows[..., None])
            cursor = replace(prompt, rows=rows, positions=positions, span=80, ancestry=ancestry if beams > 1 else None)
            yield ops.causal_attention(random(2, beams, 1, 3 * WIDTH), cache, cursor)
            ancestry = ancestry[:, chance.choices(range(beams), k=beams)]
        yield cache.nan_to_num()

    agree(case, tuned(dtype))


def test_a_prompt_does_not_use_torchs_attention_which_may_plan_anew_for_each_length(monkeypatch):
    monkeypatch.delattr(torch.nn.functional, "scaled_dot_product_attention")
    assert all(each.isfinite().all() for each in check.results(Kernel.SELF_ATTENTION, tuned(torch.float16)))


@pytest.mark.parametrize("sizes", [SIZES, [(128, 128), (131, 131)]])
def test_the_encoders_attention_keeps_to_each_window(dtype, sizes):
    def case(ops, random):
        packing = check.random_packing(ops, random, *sizes)
        yield ops.encoder_attention(random(1, len(packing.bias), 3 * WIDTH), packing)

    agree(case, tuned(dtype))


def test_layers_that_feed_one_another_give_what_each_gives_alone(dtype):
    agree(check._layers, tuned(dtype))


def test_an_input_is_prepared_for_one_layer_and_one_tensor_only():
    def case(ops, random):
        first, fed, other = (ops.linear(random(64, 64), random(64), (random(64), random(64))) for _ in range(3))
        first.feeds(fed)
        yield other(first(random(3, 64), residual=random(3, 64)))
        yield fed(first(random(3, 64)).flip(0))

    agree(case, tuned(torch.float32))


def test_float8_layers_stay_near_the_plain_ones():
    if not IS_INTERPRETED and torch.cuda.get_device_capability() < (8, 9):
        pytest.skip("this card has no float8")
    agree(check._layers, tuned(torch.float16, Kernel.FLOAT8), check.FLOAT8_TOLERANCE)


def test_a_kernel_that_is_wrong_or_does_not_compile_gives_way_and_the_others_stay(monkeypatch):
    def fails(*_):
        raise RuntimeError("no C compiler")

    monkeypatch.setattr("whisperapp.models.cuda.operations.encoder_attention", lambda qkv, _: qkv[..., :WIDTH])
    monkeypatch.setattr("whisperapp.models.cuda.operations.causal_attention", fails)
    with pytest.warns(match="without the CUDA kernel") as warned:
        ops = check.checked_operations(DEVICE, torch.float16, USUAL | {Kernel.KV8}, 2)
    assert (ops.kernels, ops.precision) == ({Kernel.LINEAR, Kernel.CROSS_ATTENTION, Kernel.KV8}, "float16-kv8")
    assert "no C compiler" in str(warned[0].message) and "differs" in str(warned[1].message)
    for kernel in USUAL:
        check.check(kernel, ops)


def test_a_clip_through_all_the_kernels_gets_the_reference_tokens_and_word_times(monkeypatch):
    if IS_INTERPRETED:  # Its time goes by the number of blocks, whatever their size.
        for module, name in (attention, "KEYS"), (encoder, "KEYS"), (encoder, "QUERIES"), (cross_kv, "FRAMES"):
            monkeypatch.setattr(module, name, 512)
        monkeypatch.setattr(norm, "ROWS", 32)
        monkeypatch.setattr(norm, "WIDEST_NORM", 512)

    def heard(transcriber):
        [segment] = transcriber.transcribe(speech("short"), language="en", beam_size=2, word_timestamps=True).segments
        return segment.tokens, [time for word in segment.words for time in (word.start, word.end)]

    with Transcriber(MODEL, "cpu", "float32") as reference:
        tokens, times = heard(reference)
    monkeypatch.setattr(engine, "choose_operations", lambda *_: tuned(torch.float32))
    with Transcriber(MODEL, DEVICE.type, batch_size=1) as transcriber:
        assert heard(transcriber) == (tokens, pytest.approx(times, abs=0.021))


@pytest.mark.cuda
@pytest.mark.filterwarnings("error:running without")
@pytest.mark.parametrize("precision", ["float16", "float32", "bfloat16", "float16-kv8", "float8", "float8-kv8"])
def test_every_kernel_passes_its_check_on_this_card_and_transcribes(precision):
    needed = (8, 9) if precision.startswith("float8") else (8, 0) if precision == "bfloat16" else (7, 5)
    if torch.cuda.get_device_capability() < needed:
        pytest.skip(f"this card has no {precision}")
    with Transcriber(MODEL, "cuda", precision) as transcriber:
        assert transcriber.precision == precision
        assert wer(TEXTS["long"], transcriber.transcribe(speech("long")).text) < 0.25
