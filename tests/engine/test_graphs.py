"""The step that CUDA replays as a graph, proved as far as a CPU can, and then on a GPU if there is one."""

from contextlib import nullcontext
from dataclasses import replace
from unittest.mock import MagicMock

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from tests.media import TEXTS, speech, wer
from whisperapp import Options, Transcriber
from whisperapp.engine.graphs import CudaRecorder
from whisperapp.engine.plan import Plan
from whisperapp.engine.search import Search, Shape
from whisperapp.engine.sequence import BatchKey
from whisperapp.models.checkpoint import Checkpoint
from whisperapp.models.operations import Operations
from whisperapp.models.whisper import Whisper
from whisperapp.pipeline.request import Request
from whisperapp.processors.tables import SlotTables

EVERY_PROCESSOR = {
    "hotwords": ["Okonkwo", "Ljubljana"],
    "banned_words": ["garden", "stone bridge"],
    "repetition_penalty": 1.1,
    "presence_penalty": 0.1,
    "no_repeat_ngram_size": 3,
    "suppress_sequences": [[264, 3847]],
    "token_bias": {11: 0.5},
    "allowed_tokens": list(range(50_000)),
    "first_allowed_tokens": [50364, 50365],
    "forced_tokens": {0: 50364},
    "min_new_tokens": 3,
    "top_k": 20,
    "top_p": 0.9,
    "top_logprobs": 2,
}
SEARCHES = [{}, {"temperature": 0.4, "best_of": 2, **EVERY_PROCESSOR}, {"beam_size": 3}]
CLIPS = ["medium", "short", "other", "thanks"]


class Tape(TorchDispatchMode):
    """Stands in for a CUDA graph: it replays the same operations on the same memory, and none of the Python."""

    replays = 0

    def __init__(self):
        super().__init__()
        self.operations = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        self.operations.append((operation, args, kwargs or {}, result))
        return result

    @classmethod
    def record(cls, step):
        with cls() as tape:
            step()
        return tape.replay

    def replay(self):
        Tape.replays += 1
        fresh = {}
        for operation, args, kwargs, recorded in self.operations:
            args, kwargs = tree_map_only(torch.Tensor, lambda tensor: fresh.get(id(tensor), tensor), (args, kwargs))
            fresh.update(zip(map(id, tree_leaves(recorded)), tree_leaves(operation(*args, **kwargs)), strict=True))


def tokens_of(transcriber, **options):
    transcripts = transcriber.transcribe_many(map(speech, CLIPS), language="en", **options)
    return [[token for segment in each.segments for token in segment.tokens] for each in transcripts]


def planned(monkeypatch, device="cpu", precision="float32", **changes):
    suiting = Plan.suiting
    with monkeypatch.context() as patch:
        patch.setattr(Plan, "suiting", lambda *arguments: replace(suiting(*arguments), **changes))
        return Transcriber("tiny", device, precision, threads=1)


def like_a_gpu(monkeypatch, recorder):
    return planned(monkeypatch, slots=(3,), reserved=0, group=2, steps=4, looks_late=True, recorder=recorder)


@pytest.mark.parametrize("search", SEARCHES)
def test_the_replayed_step_on_padded_buffers_gives_the_ordinary_tokens(monkeypatch, search):
    before = Tape.replays
    with like_a_gpu(monkeypatch, lambda: Tape.record) as replayed, planned(monkeypatch) as ordinary:
        assert tokens_of(replayed, **search) == tokens_of(ordinary, **search)
    assert Tape.replays > before + 20


def test_calls_with_other_hotwords_and_bans_replay_the_same_graphs(monkeypatch):
    recorded = []

    def record(step):
        recorded.append(step)
        return Tape.record(step)

    def hear(transcriber, name, banned):
        options = {"hotwords": [name, "New York"], "banned_words": banned, "repetition_penalty": 1 + len(name) / 100}
        return transcriber.transcribe(speech("names"), temperature=0, **options).text

    with like_a_gpu(monkeypatch, lambda: record) as replayed, planned(monkeypatch) as ordinary:
        hear(replayed, "Kowalczyk", "talk")
        hear(replayed, "Zyntrax", "talk")
        count = len(recorded)
        assert hear(replayed, "Okonkwo", "walk") == hear(ordinary, "Okonkwo", "walk")
    assert len(recorded) == count


def test_a_users_processor_is_called_at_every_step_instead_of_being_captured(monkeypatch):
    lengths = []

    def reads_back(logits, history):
        lengths.append(int(history.lengths[0]))
        return logits

    with like_a_gpu(monkeypatch, lambda: Tape.record) as transcriber:
        [segment] = transcriber.transcribe(speech("short"), processors=reads_back).segments
    assert lengths[: len(segment.tokens)] == list(range(len(segment.tokens)))


class Devices(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.seen = set()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        self.seen |= {each.device.type for each in tree_leaves((args, kwargs, result)) if torch.is_tensor(each)}
        return result


@pytest.mark.parametrize("key", [BatchKey(1, False), BatchKey(3, False), BatchKey(3, True)])
@pytest.mark.parametrize("sampling", [False, True])
def test_the_step_reads_nothing_back_and_stays_on_its_device(tiny, key, sampling):
    """A meta tensor has no values, so reading one back, or shaping a result by one, raises."""
    checkpoint, device = Checkpoint("tiny"), torch.device("meta")
    model = Whisper(checkpoint.weights(), checkpoint.dimensions, Operations(device, torch.float16))
    request = Request.prepare(Options.parse(**EVERY_PROCESSOR), tiny.tokenizer, checkpoint, device)
    chain, _ = SlotTables(4).combine([2], [request.chain])
    search, slots = Search(key, model.decoder, model.decoder.new_cache(4, 13), 4), torch.arange(4, device=device)
    with Devices() as devices:
        search.step(slots, chain, Shape(64, 64, range(4), 1500, sampling, top_logprobs=2, has_slot_tables=True))
    assert devices.seen == {"meta"}


def test_a_failed_capture_falls_back_to_the_uncaptured_step_with_a_warning(monkeypatch):
    for name in ("graph_pool_handle", "Stream", "current_stream", "CUDAGraph"):
        monkeypatch.setattr(torch.cuda, name, MagicMock())
    monkeypatch.setattr(torch.cuda, "stream", nullcontext)
    monkeypatch.setattr(torch.cuda, "graph", MagicMock(side_effect=RuntimeError("operation not permitted")))
    with like_a_gpu(monkeypatch, CudaRecorder) as transcriber, pytest.warns(match="without CUDA graphs") as warned:
        assert wer(TEXTS["short"], transcriber.transcribe(speech("short")).text) == 0
    assert len(warned) == 1


@pytest.mark.cuda
@pytest.mark.parametrize("search", [{}, {"beam_size": 3}])
def test_a_gpu_picks_the_tokens_of_the_cpu_in_float32(monkeypatch, search):
    with planned(monkeypatch, "cuda") as gpu, planned(monkeypatch) as cpu:
        assert tokens_of(gpu, fold_padding=False, **search) == tokens_of(cpu, fold_padding=False, **search)


@pytest.mark.cuda
@pytest.mark.filterwarnings("error:decoding without CUDA graphs")
@pytest.mark.parametrize("search", SEARCHES)
def test_a_replayed_graph_picks_the_tokens_of_eager_steps(monkeypatch, search):
    with planned(monkeypatch, "cuda") as replayed, planned(monkeypatch, "cuda", recorder=None) as eager:
        assert tokens_of(replayed, **search) == tokens_of(eager, **search)


@pytest.mark.cuda
@pytest.mark.filterwarnings("error:decoding without CUDA graphs")
def test_half_precision_on_a_gpu_transcribes_and_times_words():
    with Transcriber("tiny", "cuda") as transcriber:
        transcript = transcriber.transcribe(speech("long"), word_timestamps=True)
    assert (transcriber.precision, transcript.language) == ("float16", "en")
    assert wer(TEXTS["long"], "".join(word.word for each in transcript.segments for word in each.words)) < 0.25


@pytest.mark.cuda
def test_a_gpu_that_runs_out_of_memory_goes_on_with_a_smaller_batch():
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + 2**30) / torch.cuda.mem_get_info()[1])
    try:
        with Transcriber("tiny", "cuda", batch_size=512) as transcriber:  # Its cache would take 6 GB.
            assert wer(TEXTS["long"], transcriber.transcribe(speech("long")).text) < 0.25
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
