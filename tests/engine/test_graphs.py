"""The step that CUDA replays as a graph, proved as far as a CPU can, and then on a GPU if there is one."""

import gc
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from itertools import product
from unittest.mock import MagicMock

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from tests.engine.gpu import MODEL, Devices
from tests.media import TEXTS, speech, wer
from whisperapp import Options, Transcriber
from whisperapp.engine import capture
from whisperapp.engine.capture import CaptureError, CudaRecorder
from whisperapp.engine.graphs import MOST_GRAPHS, RETRY_AFTER, Graphs
from whisperapp.engine.plan import Plan
from whisperapp.engine.search import Search, Shape
from whisperapp.engine.sequence import BatchKey
from whisperapp.models.checkpoint import Checkpoint
from whisperapp.models.operations import Operations
from whisperapp.models.whisper import Whisper
from whisperapp.pipeline.request import Request
from whisperapp.pipeline.steering import build_chain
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
        return Transcriber(MODEL, device, precision, threads=1)


def like_a_gpu(monkeypatch, recorder, compact=False):
    """It starts with the rows for two beams, so that a wider search has to add some."""
    monkeypatch.setattr(Operations, "reads_only_what_is_used", compact)
    layout = {"slots": (3,), "reserved": 0, "rows_per_slot": 2, "has_all_rows": False, "group": 2}
    return planned(monkeypatch, **layout, steps=4, looks_late=True, recorder=recorder)


@pytest.mark.parametrize(("search", "compact"), list(zip(SEARCHES, [True, False, False], strict=True)))
def test_the_replayed_step_on_padded_buffers_gives_the_ordinary_tokens(monkeypatch, search, compact):
    before = Tape.replays
    with like_a_gpu(monkeypatch, lambda: Tape.record, compact) as replayed, planned(monkeypatch) as ordinary:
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


def test_the_default_options_need_no_graph_beyond_those_of_the_start(monkeypatch):
    record = MagicMock(side_effect=Tape.record)
    with like_a_gpu(monkeypatch, lambda: record, compact=True) as transcriber:
        assert record.call_count == 2  # For one slot, and for all three.
        clips = transcriber.transcribe_many(map(speech, ["short", "thanks", "short"]), temperature=0)
        assert wer(TEXTS["short"], next(iter(clips)).text) == 0
        list(clips)
    assert record.call_count == 2


class Stepped:
    """A search that notes its slots, a recorder that counts, and the graphs between them."""

    def __init__(self, slots, compact=True):
        ops = Operations(torch.device("cpu"), torch.float32)
        ops.reads_only_what_is_used = compact
        self.graphs = Graphs(slots, MagicMock(ops=ops, dimensions=Checkpoint("tiny").dimensions), lambda: self.record)
        self.captures, self.fails, self.steps = 0, False, []

    def record(self, step):
        self.captures += 1
        step()
        if self.fails:
            raise CaptureError("capture failed")
        return step

    def step(self, slots, chain, shape):
        self.steps.append(slots.tolist())

    def run(self, slots, span=1, chain=None, chain_key=None):
        shape = Shape(span, span, range(1), 100, False, 0, True)
        self.graphs.stepper(self, slots, chain or MagicMock(rules={}), chain_key)(shape)


@pytest.mark.parametrize(("compact", "size", "most"), [(True, 4, 6), (False, 128, 24)])
def test_steps_are_padded_with_idle_slots_to_a_few_shapes(compact, size, most):
    stepped = Stepped(128, compact)
    stepped.run([100, 1])
    assert stepped.steps[0][:4] == [100, 1, 0, 2] and len(set(stepped.steps[0])) == size
    for count, span in product(range(1, 129), range(1, 449, 50)):
        stepped.run(list(range(count)), span)
    assert stepped.captures == most


def test_the_graph_that_was_unused_for_longest_makes_room():
    stepped = Stepped(1)
    for other in range(MOST_GRAPHS):
        stepped.run([0], chain_key="usual")
        stepped.run([0], chain_key=other)
    assert stepped.captures == MOST_GRAPHS + 1
    stepped.run([0], chain_key=0)
    assert stepped.captures == MOST_GRAPHS + 2


def test_a_table_that_grows_costs_only_the_graphs_that_read_it(tiny):
    stepped, tables, checkpoint = Stepped(2), SlotTables(2), Checkpoint("tiny")

    def captures(*hotwords):
        chain = build_chain(Options.parse(hotwords=hotwords), tiny.tokenizer, checkpoint, "cpu")
        before = stepped.captures
        stepped.run([0], 1, *tables.combine([0], [chain], lambda bound: 256))
        return stepped.captures - before

    many = [f"Okonkwo {number}" for number in range(50)]
    assert [captures(), captures("Okonkwo"), captures(*many), captures(), captures("Zyntrax")] == [1, 1, 1, 0, 0]


def test_a_failed_capture_is_tried_again_later_and_no_step_is_lost_or_repeated():
    stepped = Stepped(1)
    stepped.fails = True
    with pytest.warns(match="without CUDA graphs") as warned:
        for _ in range(RETRY_AFTER + 2):
            stepped.run([0])
    assert (len(warned), stepped.captures) == (1, 2)
    stepped.fails = False
    for _ in range(10 * RETRY_AFTER):
        stepped.run([0])
    assert (stepped.captures, len(stepped.steps)) == (3, 11 * RETRY_AFTER + 2)


@pytest.fixture
def cuda(monkeypatch):
    """`torch.cuda` as a recorder sees it. Pools are letters, and streams are numbers."""
    cuda = MagicMock(graph_pool_handle=iter("abc").__next__, Stream=iter([1, 2, 3]).__next__)
    cuda.stream.side_effect = nullcontext
    monkeypatch.setattr(capture, "torch", MagicMock(cuda=cuda, OutOfMemoryError=torch.OutOfMemoryError))
    return cuda


def test_a_capture_is_always_ended_and_no_two_pools_share_a_stream(cuda):
    record, graph = CudaRecorder(), cuda.CUDAGraph.return_value
    with pytest.raises(CaptureError, match="not permitted"):
        record(MagicMock(side_effect=[None, RuntimeError("operation not permitted")]))
    for recorder in record, record, CudaRecorder():
        assert recorder(MagicMock()) is graph.replay
    assert [call.args[0] for call in graph.capture_begin.call_args_list] == list("abbc")
    assert [call.args[0] for call in cuda.stream.call_args_list] == [1, 2, 2, 3]
    assert graph.capture_end.call_count == 4 and not cuda.synchronize.called


def test_no_garbage_is_collected_and_no_memory_released_during_a_capture(cuda):
    collects, releases = [], []
    cuda.empty_cache.side_effect = lambda: releases.append(capture._capturing.locked())
    CudaRecorder()(lambda: collects.append(gc.isenabled()))
    capture.release_gpu_memory()
    assert (collects, gc.isenabled(), releases) == ([True, False], True, [True])


@pytest.mark.cuda
@pytest.mark.filterwarnings("error:decoding without CUDA graphs")
def test_closing_a_model_gives_its_memory_back_and_leaves_anothers_graphs_whole():
    with Transcriber(MODEL, "cuda") as first, Transcriber(MODEL, "cuda") as second:
        before = torch.cuda.memory_reserved()
        first.close()
        assert torch.cuda.memory_reserved() < before
        assert wer(TEXTS["short"], second.transcribe(speech("short")).text) == 0


@pytest.mark.cuda
@pytest.mark.filterwarnings("error:decoding without CUDA graphs")
def test_one_model_loads_and_captures_while_another_works():
    with Transcriber(MODEL, "cuda") as busy, ThreadPoolExecutor(1) as pool:
        texts = pool.map(lambda _: busy.transcribe(speech("long")).text, range(10))
        with Transcriber(MODEL, "cuda") as other:
            assert wer(TEXTS["short"], other.transcribe(speech("short"), beam_size=3).text) == 0
        assert all(wer(TEXTS["long"], text) < 0.25 for text in texts)


@pytest.mark.cuda
def test_a_window_enters_and_leaves_without_a_wait_for_the_device():
    with Transcriber(MODEL, "cuda") as transcriber:
        expected = transcriber.transcribe(speech("medium"), vad=False, word_timestamps=True).text
        torch.cuda.set_sync_debug_mode("error")
        try:
            assert transcriber.transcribe(speech("medium"), vad=False, word_timestamps=True).text == expected
        finally:
            torch.cuda.set_sync_debug_mode("default")


@pytest.mark.cuda
@pytest.mark.parametrize("search", [{}, {"beam_size": 1}])
def test_a_gpu_picks_the_tokens_of_the_cpu_in_float32(monkeypatch, search):
    with planned(monkeypatch, "cuda") as gpu, planned(monkeypatch) as cpu:
        assert tokens_of(gpu, fold_padding=False, **search) == tokens_of(cpu, fold_padding=False, **search)


@pytest.mark.cuda
@pytest.mark.filterwarnings("error:decoding without CUDA graphs")
@pytest.mark.parametrize("search", [*SEARCHES, {"beam_size": 1}])
def test_a_replayed_graph_picks_the_tokens_of_eager_steps(monkeypatch, search):
    with planned(monkeypatch, "cuda") as replayed, planned(monkeypatch, "cuda", recorder=None) as eager:
        assert tokens_of(replayed, **search) == tokens_of(eager, **search)


@pytest.mark.cuda
@pytest.mark.filterwarnings("error:decoding without CUDA graphs")
def test_half_precision_on_a_gpu_transcribes_and_times_words():
    with Transcriber(MODEL, "cuda") as transcriber:
        transcript = transcriber.transcribe(speech("long"), word_timestamps=True)
    assert (transcriber.precision, transcript.language) == ("float16", "en")
    assert wer(TEXTS["long"], "".join(word.word for each in transcript.segments for word in each.words)) < 0.25


@pytest.mark.cuda
def test_a_gpu_that_runs_out_of_memory_goes_on_with_a_smaller_batch():
    torch.cuda.empty_cache()
    allowed = torch.cuda.memory_reserved() + 2 * Checkpoint(MODEL).weights().parameters + 2**30
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])
    try:
        with Transcriber(MODEL, "cuda", batch_size=512) as transcriber:  # Its cache would take 6 GB or more.
            assert wer(TEXTS["long"], transcriber.transcribe(speech("long")).text) < 0.25
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
