"""Runs the model on the windows in fixed slots. One thread drives it, and it never waits for a result."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor

from ..audio import RATE
from ..audio.mel import WINDOW, log_mel
from ..models.cache import KVCache
from ..models.operations import Cursor
from ..models.readback import read_back
from ..models.whisper import Whisper
from ..processors.chain import Chain
from ..processors.tables import SlotTables
from ..text.tokenizer import Tokenizer
from ..timing.heads import Heads
from .graphs import Graphs, padded_bound
from .plan import Plan
from .search import Search, Shape
from .sequence import Attend, BatchKey, Candidate, Deferred, FirstTokenProbs, Generate, Sequence

ATTENTION_GROUP = 8  # Windows to a pass; each needs up to 25 MB for its attention.
LENGTH_STEP = 5 * RATE  # cuFFT makes a plan for each shape, so samples are padded to a multiple of this.


@dataclass(eq=False)
class ActiveSearch:
    work: Generate
    length: int  # Tokens generated, at most: the host counts steps instead of asking the device.


@dataclass(eq=False)
class Batch:
    """What a step needs that changes only when a search joins or leaves."""

    searches: dict[int, ActiveSearch]  # By slot.
    slots: Tensor
    chain: Chain
    chain_key: Hashable
    shape: Shape


class ModelRunner:
    def __init__(
        self, model: Whisper, tokenizer: Tokenizer, heads: Callable[[], Heads], plan: Plan, has_news: Callable[[], bool]
    ) -> None:
        """`has_news` tells whether the scheduler may have something else to run."""
        self._model, self._tokenizer, self._heads, self._plan, self._has_news = model, tokenizer, heads, plan, has_news
        self._opening = [tokenizer.start_of_transcript]  # The latest search's first tokens, if it had no prompt.
        self._languages = model.ops.integers(list(tokenizer.languages.values()))

    def resize(self, slots: int) -> range:
        vars(self).pop("_cache", None)
        self._frames = [0] * slots
        self._classified: dict[int, list[int]] = {}  # The tokens that a slot's row holds from `classify`.
        self._active: dict[int, ActiveSearch] = {}
        self._searches: dict[BatchKey, Search] = {}
        self._batches: dict[BatchKey, Batch] = {}
        self._unread: dict[BatchKey, tuple[Batch, Deferred[np.ndarray]]] = {}
        self._tables = SlotTables(slots)
        self._graphs = None
        if self._plan.recorder:
            self._graphs = Graphs(slots, self._model.decoder, self._plan.recorder)
        return range(slots, self._plan.rows(slots))

    @cached_property
    def _cache(self) -> KVCache:
        """Made when first needed, so that a shortage of memory meets the scheduler's recovery."""
        return self._model.decoder.new_cache(len(self._frames), self._plan.first_rows(len(self._frames)) + 1)

    def warm_up(self, usual: Generate, group: int) -> None:
        """Take the cache's memory, load the libraries, and capture the step for each size of batch, all slots idle."""
        silence = Sequence(np.zeros(WINDOW, np.float32), None, caller=None)
        list(self.encode(dict.fromkeys(range(group), silence)))
        if self._graphs:
            chain, chain_key = self._tables.combine([0], [usual.chain], padded_bound)
            shape = Shape(1, 1, range(1), 1, is_sampling=False, top_logprobs=0, has_slot_tables=True)
            for size in reversed(self._graphs.sizes):  # The smaller ones fit in the working memory of the largest.
                self._graphs.stepper(self._search(usual.key), list(range(size)), chain, chain_key)(shape)
        self.classify([0])[0]()

    def encode(self, sequences: dict[int, Sequence]) -> Iterator[None]:
        """Where windows are encoded singly, news pauses this between layers."""
        model, cache, windows = self._model, self._cache, list(sequences.values())
        mel = log_mel(_stacked([window.samples for window in windows], model.ops.device), model.dimensions.mel_bins)
        for audio in model.encoder.layers(mel, [window.keep for window in windows], windows[0].merges):  # noqa: B007
            if self._plan.group == 1 and self._has_news():
                yield
        model.decoder.fill_cross_kv(audio, cache, list(sequences))
        for slot, span in zip(sequences, audio.packing.spans, strict=True):
            self._frames[slot], self._classified[slot] = span.length, []

    def classify(self, slots: list[int]) -> dict[int, Deferred[FirstTokenProbs]]:
        """The search that follows is likely to open as the latest did. Reading that now saves `begin` a pass."""
        decoder, openings = self._model.decoder, dict.fromkeys(slots, self._opening)
        tokens, cursor = self._from_start(openings)
        logits = decoder.logits(decoder(tokens[:, None], cursor, self._cache)[:, :, :1])[:, 0, 0]
        no_speech = logits.softmax(1)[:, self._tokenizer.no_speech, None]
        found = read_back(torch.cat([no_speech, logits[:, self._languages].softmax(1)], dim=1))
        self._classified |= openings

        def probabilities(row: int) -> FirstTokenProbs:
            return FirstTokenProbs(float(found()[row, 0]), found()[row, 1:].copy())

        return {slot: partial(probabilities, row) for row, slot in enumerate(slots)}

    def attend(self, work: dict[int, Attend]) -> dict[int, Deferred[np.ndarray]]:
        """The scheduler asks again for the slots that do not fit in one pass."""
        work = dict(list(work.items())[:ATTENTION_GROUP])
        tokens, cursor = self._from_start({slot: each.tokens for slot, each in work.items()})
        self._classified |= {slot: [] for slot in work}
        frames = [each.frames for each in work.values()]
        attention = read_back(self._heads().attention(self._model, self._cache, tokens, cursor, frames))

        def own_part(row: int, asked: Attend) -> np.ndarray:
            return attention()[row, : len(asked.tokens) - 1, : asked.frames]

        return {slot: partial(own_part, row, each) for row, (slot, each) in enumerate(work.items())}

    def begin(self, work: dict[int, Generate], rows: dict[int, list[int]]) -> None:
        """Read each prompt and prefix up to its last token, which the first step takes."""
        known = {slot: (each.prompt + each.prefix)[:-1] for slot, each in work.items()}
        if unread := {slot: row for slot, row in known.items() if row and row != self._classified[slot]}:
            tokens, cursor = self._from_start(unread)
            self._model.decoder(tokens[:, None], cursor, self._cache)
        if (needed := max(map(max, rows.values())) + 2) > self._cache.rows:  # The last row is the spare one.
            if self._graphs:
                self._graphs.clear()
            self._cache.grow(needed)
        for slot, each in work.items():
            self._search(each.key).begin(slot, each, rows[slot])
            self._active[slot], self._classified[slot] = ActiveSearch(each, len(each.prefix)), []
            if known[slot][:1] == self._opening[:1] and not each.prefix:
                self._opening = known[slot]

    def step(self, slots: list[int]) -> dict[int, Deferred[list[Candidate]]]:
        """A batch that has the device to itself goes on until a search ends, or until there is news."""
        key = self._active[slots[0]].work.key
        search, batch, context = self._searches[key], self._batch(key, slots), self._model.dimensions.context
        searches, is_alone = batch.searches.values(), len(slots) == len(self._active)
        # A graph steps idle slots too, so it cannot leave out a search that must run apart.
        if self._graphs and not batch.chain.own and len(slots) == self._count(key):
            step: Callable[[Shape], None] = self._graphs.stepper(search, slots, batch.chain, batch.chain_key)
        else:
            step = partial(search.step, batch.slots, batch.chain)
        length = max(active.length for active in searches)
        span = max(active.length + len(active.work.prompt) - 1 for active in searches)
        steps = 0
        while True:
            for _ in range(self._plan.steps):
                steps += 1
                step(Shape(min(span + steps, context), min(length + steps, context), *batch.shape[2:]))
            if (ended := self._ended(key, search, batch)) or not is_alone or self._has_news():
                break
        for active in searches:
            active.length += steps
        return ended

    def stop(self, slot: int) -> None:
        if active := self._active.pop(slot, None):
            self._searches[active.work.key].stop(slot)
            self._batches.pop(active.work.key, None)

    def _search(self, key: BatchKey) -> Search:
        if key not in self._searches:
            self._searches[key] = Search(key, self._model.decoder, self._cache, len(self._frames))
        return self._searches[key]

    def _count(self, key: BatchKey) -> int:
        return sum(active.work.key == key for active in self._active.values())

    def _batch(self, key: BatchKey, slots: list[int]) -> Batch:
        if (batch := self._batches.get(key)) and list(batch.searches) == slots:
            return batch
        searches = {slot: self._active[slot] for slot in slots}
        work = [active.work for active in searches.values()]
        chain, chain_key, chains = work[0].chain, None, [each.chain for each in work]
        has_slot_tables = bool(self._graphs) or len(set(chains)) > 1
        if has_slot_tables:
            moves = self._tables.moves
            chain, chain_key = self._tables.combine(slots, chains, padded_bound if self._graphs else int)
            if self._graphs and self._tables.moves != moves:
                self._batches.clear()  # Their idle slots would mix old tables with new ones.
        shape = Shape(
            slot_range=range(min(slots), max(slots) + 1),
            span=0,
            length=0,
            frames=max(self._frames[slot] for slot in slots),
            is_sampling=any(each.temperature for each in work),
            top_logprobs=max(each.top_logprobs for each in work),
            has_slot_tables=has_slot_tables,
        )
        self._batches[key] = Batch(searches, self._model.ops.integers(slots), chain, chain_key, shape)
        return self._batches[key]

    def _ended(self, key: BatchKey, search: Search, batch: Batch) -> dict[int, Deferred[list[Candidate]]]:
        read: Deferred[np.ndarray | Tensor] = search.ended.cpu
        if self._plan.looks_late:
            look = batch, read_back(search.ended)
            (batch, read), self._unread[key] = self._unread.get(key, look), look
        if not any(steps := read().tolist()):
            return {}
        return {
            slot: search.candidates(slot, active.work, steps[slot])
            for slot, active in batch.searches.items()
            if steps[slot] and self._active.get(slot) is active
        }

    def _from_start(self, rows: dict[int, list[int]]) -> tuple[Tensor, Cursor]:
        """Each slot's tokens [n, t]. What is written past a shorter row's end is overwritten before it is read."""
        longest, frames = max(map(len, rows.values())), max(self._frames[slot] for slot in rows)
        padded = [row + [self._tokenizer.end_of_text] * (longest - len(row)) for row in rows.values()]
        return self._model.ops.integers(padded), self._model.decoder.from_start(list(rows), longest, frames)


def _stacked(windows: list[np.ndarray], device: torch.device) -> Tensor:
    """Samples [n, longest or more] on the device, padded with zeros."""
    if len(windows) == 1 and device.type != "cuda":
        return torch.from_numpy(windows[0])[None].to(device)
    longest = max(map(len, windows))
    if device.type == "cuda":
        longest += -longest % LENGTH_STEP
    samples = torch.empty(len(windows), longest, dtype=torch.float32, pin_memory=device.type == "cuda")
    for row, window in zip(samples.numpy(), windows, strict=True):
        row[: len(window)], row[len(window) :] = window, 0
    return samples.to(device, non_blocking=device.type == "cuda")
