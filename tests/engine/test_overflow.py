"""A window that overflows in float16 is decoded again in float32."""

import numpy as np
import pytest
import torch

from tests.engine.gpu import MODEL
from tests.media import TEXTS, speech, wer
from whisperapp import ModelError, Transcriber
from whisperapp.engine import runner
from whisperapp.engine.trace import COLUMNS, ENDING, LOGPROB, trace
from whisperapp.models.checkpoint import Checkpoint
from whisperapp.models.operations import Operations
from whisperapp.models.whisper import Decoder, Whisper
from whisperapp.models.widened import widened


@pytest.fixture(scope="module", params=["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def half(request):
    with Transcriber(MODEL, request.param, "float16", batch_size=1) as transcriber:
        yield transcriber


@pytest.mark.parametrize("where", ["fill_cross_kv", "attention_scores"])
def test_a_window_that_overflows_gets_its_text_and_word_times_and_frees_its_slots(half, monkeypatch, where):
    method, formats = getattr(Decoder, where), []

    def overflowing(decoder, first, *rest):
        formats.append(decoder.ops.dtype)
        if decoder.ops.dtype == torch.float32:
            return method(decoder, first, *rest)
        if where == "attention_scores":
            return method(decoder, first, *rest) * torch.inf
        first.features.mul_(60_000)
        return method(decoder, first, *rest)

    monkeypatch.setattr(Decoder, where, overflowing)
    for _ in range(2):
        [segment] = half.transcribe(speech("thanks"), language="en", word_timestamps=True).segments
        assert wer(TEXTS["thanks"], "".join(word.word for word in segment.words)) == 0
    assert formats[-2:] == [torch.float16, torch.float32]


def test_what_is_not_finite_in_float32_either_is_an_error(half, monkeypatch):
    monkeypatch.setattr(runner, "log_mel", lambda samples, bins: samples.new_full((1, bins, 3000), torch.nan))
    with pytest.raises(ModelError, match="not finite"):
        half.transcribe(speech("thanks"))


def test_a_search_that_overflows_after_one_beam_has_ended_gives_nothing():
    records = np.zeros((3, 2, len(COLUMNS)), np.float32)
    records[..., ENDING] = -np.inf
    records[1, 0, ENDING] = -1
    assert len(trace(records, None, wanted=2)) == 1
    records[2, :, LOGPROB] = np.nan
    assert trace(records, None, wanted=2) == []


def test_the_wider_model_shares_the_weights():
    checkpoint = Checkpoint("tiny")
    model = Whisper(checkpoint.weights(), checkpoint.dimensions, Operations(torch.device("cpu"), torch.float16))
    wide = widened(model)
    assert wide.encoder.blocks[0].fc1.weight is model.encoder.blocks[0].fc1.weight
    assert wide.decoder.output.weight is model.decoder.output.weight
    assert (model.decoder.positions.dtype, wide.decoder.positions.dtype) == (torch.float16, torch.float32)
