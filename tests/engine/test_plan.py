import sys
from unittest.mock import MagicMock

import pytest
import torch

from whisperapp import ModelError, Transcriber
from whisperapp.engine.plan import MOST_BEAMS, WORKING_MEMORY, Plan
from whisperapp.models.backends import DeviceError, choose_operations
from whisperapp.models.operations import Operations

GB = 2**30
# Bytes in float16: the weights, a slot and a row.
TURBO, LARGE = (
    (weights, layers * 1500 * 2560 * 2, layers * 448 * 2560 * 2) for weights, layers in [(1.62e9, 4), (3.09e9, 32)]
)


def loaded(free, total, model):
    """A model's plan, and the memory that is free after it."""
    weights, slot, row = model
    plan = Plan.on_gpu(int(free - weights), total, slot, row, cores=8, batch_size=None)
    [slots] = plan.slots
    return plan, free - weights - slots * slot - (plan.first_rows(slots) + 1) * row


@pytest.mark.parametrize("model", [TURBO, LARGE])
@pytest.mark.parametrize("card", [6, 8, 16, 24, 80])
def test_a_batch_fits_its_card_with_two_beams_to_a_slot(card, model):
    plan, left = loaded((card - 0.5) * GB, card * GB, model)
    [slots] = plan.slots
    assert left > 2 * WORKING_MEMORY and slots - plan.reserved >= 2
    assert plan.first_rows(slots) >= 2 * slots and plan.rows(slots) - slots >= MOST_BEAMS - 1


def test_a_large_card_holds_several_models_with_large_batches():
    free = 79 * GB
    for model in LARGE, LARGE, TURBO:
        plan, free = loaded(free, 80 * GB, model)
        assert plan.slots[0] >= 48
    assert free > 10 * GB


@pytest.mark.parametrize(("width", "cores", "workers"), [(384, 64, 4), (768, 2, 1), (768, 16, 8), (1280, 64, 13)])
def test_a_wider_model_gets_more_workers_on_many_cores(width, cores, workers):
    model = MagicMock(ops=Operations(torch.device("cpu"), torch.float32), dimensions=MagicMock(width=width))
    model.decoder.cache_bytes.return_value = 1, 1
    assert len(Plan.suiting(model, cores, None).slots) == workers


@pytest.mark.parametrize("precision", ["float8", "float16-kv8", "float8-kv8"])
def test_the_8_bit_formats_of_cuda_are_refused_elsewhere(precision):
    with pytest.raises(ModelError, match="needs a CUDA GPU"):
        Transcriber("tiny", "cpu", precision)


@pytest.fixture
def ampere(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: MagicMock(major=8, minor=6))


def test_float8_is_refused_on_a_card_without_it(ampere):
    with pytest.raises(DeviceError, match=r"needs compute capability 8\.9"):
        choose_operations("cuda:0", "float8")


def test_without_triton_the_plain_operations_run_with_a_warning(ampere, monkeypatch):
    monkeypatch.setitem(sys.modules, "whisperapp.models.cuda.check", None)
    with pytest.warns(match="need Triton"):
        ops = choose_operations("cuda:0", "float16-kv8")
    assert (type(ops), ops.precision) == (Operations, "float16")
