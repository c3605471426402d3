"""Greedy search, sampling and beam search as one step on fixed shapes, with no read-back to the host.

Each of n windows has g rows. A row whose score is -inf is dead: it is computed with the rest, and ignored.
Every step leaves a record, from which the host traces the hypotheses once a window is done.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, inf

from ..models.cache import KVCache
from ..models.operations import Cursor
from ..models.readback import read_back
from ..models.whisper import Decoder
from ..processors.chain import Chain
from ..processors.history import History
from . import loops
from .sequence import BatchKey, Candidate, Deferred, Generate
from .trace import COLUMNS, trace

MOST_TOP_LOGPROBS = 32
_COUNTERS = 7  # The columns of `state` before each row's last token and its place in the cache.


class Shape(NamedTuple):
    """All that a step takes from the host. Everything else it reads from tensors that stay where they are."""

    span: int  # Greater than every position.
    length: int  # Greater than every count of generated tokens.
    slot_range: range
    frames: int
    is_sampling: bool
    top_logprobs: int
    has_slot_tables: bool  # Whether the chain has settings for each slot, or one set for all.


class Search:
    """The searches of one `BatchKey`, in tables with a row for each slot. They are only ever written in place."""

    def __init__(self, key: BatchKey, decoder: Decoder, cache: KVCache, slots: int) -> None:
        """The cache's last row takes what windows with no live row write."""
        self._key, self._decoder, self._cache = key, decoder, cache
        g, context, device = key.width, decoder.dimensions.context, decoder.ops.device
        self._beams = torch.arange(g, device=device)
        self._state = self._beams.new_zeros(slots, _COUNTERS + 2 * g)
        self._scores = torch.full((slots, g), -inf, dtype=torch.float32, device=device)
        self._tokens = self._beams.new_zeros(slots, g, context)
        self._ancestry = self._beams.new_zeros(slots, g, context) if g > 1 else None
        self._temperatures = self._scores.new_zeros(slots, 1)
        self._draws = self._scores.new_zeros(slots, g, context)  # Each window's own random stream, drawn ahead.
        self._records = self._scores.new_zeros(slots, context, g, len(COLUMNS))
        self._top = self._scores.new_empty(slots, context, g, 2, MOST_TOP_LOGPROBS)
        self.ended = self._beams.new_zeros(slots)  # Steps that each search had when it ended; 0 until then.

    def begin(self, slot: int, work: Generate, rows: list[int]) -> None:
        """The first of `rows` must hold the prompt and the prefix, up to their last token."""
        g, given, last = self._key.width, len(work.prefix), (work.prefix or work.prompt)[-1]
        counters = len(work.prompt) - 1, given, given, work.wanted, work.speech_end, work.retracted, work.stops_loops
        self._state[slot] = self._decoder.ops.integers([*counters, *[last] * g, *rows])
        self._scores[slot], self._temperatures[slot] = 0, work.temperature
        if self._key.is_beam_search:
            self._scores[slot, 1:] = -inf  # The beams branch from one.
        if self._ancestry is not None:
            self._ancestry[slot] = rows[0]
        if given:
            self._tokens[slot, :, :given] = self._decoder.ops.integers(work.prefix)
        if work.temperature:
            draws = np.random.default_rng(work.seed).random(self._draws.shape[1:], np.float32)
            self._draws[slot] = self._decoder.ops.upload(draws)

    def stop(self, slot: int) -> None:
        self._scores[slot] = -inf
        self.ended[slot].zero_()  # Assigning to a single item would be a copy that waits for the device.

    def candidates(self, slot: int, work: Generate, steps: int) -> Deferred[list[Candidate]]:
        written = slice(len(work.prefix), steps)
        records = read_back(self._records[slot, written])
        top = read_back(self._top[slot, written, ..., : work.top_logprobs]) if work.top_logprobs else None
        return lambda: trace(records(), top() if top else None, work.wanted)

    def step(self, slots: Tensor, chain: Chain, shape: Shape) -> None:
        """One token for every row of some slots [n]: the decoder, the processors and the choice."""
        n, g, end_of_text = len(slots), self._key.width, chain.vocabulary.end_of_text
        scores, tokens = self._scores[slots], self._tokens[slots, :, : shape.length]
        is_live = scores.amax(1, keepdim=True) > -inf
        state = self._state[slots].mul_(is_live)  # What an ended search has left may lie outside this step's shape.
        *counters, last, rows = state.split([1] * _COUNTERS + [g, g], dim=1)
        origin, length, given, wanted, speech_end, retracted, stops_loops = counters

        cursor = self._cursor(slots, rows.where(is_live, self._cache.rows - 1), origin + length, is_live, shape)
        logits = self._decoder.logits(self._decoder(last[..., None], cursor, self._cache)).flatten(0, 2)
        per_row = torch.stack([length, speech_end, retracted, slots[:, None]]).expand(4, n, g).flatten(1).unbind()
        history = History(tokens.flatten(0, 1), *per_row[: 3 + shape.has_slot_tables])
        logprobs = chain(logits, history, self._decoder.ops.log_softmax)

        ending = scores + logprobs[:, end_of_text].view(n, g)
        if self._key.is_beam_search:
            token, parent, ends = _choose_beams(logprobs, scores, ending, end_of_text)
            tokens = tokens.gather(1, parent[..., None].expand_as(tokens))
        else:
            token = self._choose(slots, chain, logprobs, history, shape).view(n, g)
            parent, ends = self._beams.expand(n, g), (token == end_of_text) & (scores > -inf)
        logprob = logprobs.view(n, -1).gather(1, parent * logprobs.shape[1] + token)
        wanted -= ends.sum(1, keepdim=True)
        scores = (scores.gather(1, parent) + logprob).where((token != end_of_text) & (wanted > 0), -inf)
        tokens.scatter_(2, length[..., None].expand(n, g, 1), token[..., None])

        step = length.where(is_live, -1)[:, 0]  # No search is long enough to need the last record.
        length += 1
        period = _loop_period(tokens, scores, given, length, chain) * stops_loops
        columns = token, parent, logprob, ending.where(ends, -inf), scores, period.expand(n, g)
        self._records[slots, step] = torch.stack(columns, dim=2)
        if k := shape.top_logprobs:
            values, ids = _top(logprobs, k)
            self._top[slots, step, ..., :k] = torch.stack([ids, values], dim=1).view(n, g, 2, k)

        scores = scores.where((scores > -inf) & (period == 0), -inf)  # NaN ends a search too.
        last.copy_(token)
        self._state[slots], self._scores[slots], self._tokens[slots, :, : shape.length] = state, scores, tokens
        if self._ancestry is not None and cursor.ancestry is not None:
            self._ancestry[slots, :, : shape.span] = cursor.ancestry.gather(
                1, parent[..., None].expand(n, g, shape.span)
            )
        self.ended.index_add_(0, slots, (step + 1) * (scores.amax(1) == -inf))

    def _cursor(self, slots: Tensor, rows: Tensor, positions: Tensor, is_live: Tensor, shape: Shape) -> Cursor:
        ancestry = None
        if self._ancestry is not None:  # Each row holds what it writes in this step.
            places = positions[..., None].expand(*rows.shape, 1)
            ancestry = self._ancestry[slots, :, : shape.span].scatter_(2, places, rows[..., None])
        return Cursor(slots, rows, positions, shape.slot_range, shape.span, shape.frames, ancestry, is_live[:, 0])

    def _choose(self, slots: Tensor, chain: Chain, logprobs: Tensor, history: History, shape: Shape) -> Tensor:
        if not shape.is_sampling:
            return _top(logprobs, 1)[1]
        lengths = history.lengths.view(len(slots), -1)
        draws = self._draws[slots[:, None], self._beams, lengths]
        return chain.sample(logprobs, history, self._temperatures[slots].expand_as(draws).flatten(), draws.flatten())


def _choose_beams(logprobs: Tensor, scores: Tensor, ending: Tensor, end_of_text: int) -> tuple[Tensor, Tensor, Tensor]:
    """The best continuations become the beams, and an ending counts if it beats the worst of them.

    Returns each new row's token and parent row, and which of the old rows end here; all [n, g].
    """
    n, g = scores.shape
    values, ids = (part.view(n, -1) for part in _top(logprobs, g + 1))
    totals = (values.view(n, g, g + 1) + scores[..., None]).view(n, -1)
    best, chosen = totals.masked_fill_(ids == end_of_text, -inf).topk(g)
    return ids.gather(1, chosen), chosen // (g + 1), ending > best[:, -1:]


def _loop_period(tokens: Tensor, scores: Tensor, given: Tensor, length: Tensor, chain: Chain) -> Tensor:
    """[n, 1], of each window's best row. A prefix is the user's own, and does not count."""
    (n, _, span), vocabulary = tokens.shape, chain.vocabulary
    if span < loops.TOKENS:
        return torch.zeros_like(length)
    best = tokens.gather(1, scores.argmax(1)[:, None, None].expand(n, 1, span))[:, 0]
    best.masked_fill_(torch.arange(span, device=best.device) < given, vocabulary.spare)
    return loops.loop_period(History(best, length[:, 0], length[:, 0]).text(vocabulary), vocabulary.spare)[:, None]


def _top(scores: Tensor, k: int, block: int = 128) -> tuple[Tensor, Tensor]:
    """`topk` along the vocabulary, several times faster: the k best lie in the k blocks with the best maxima."""
    rows, size = scores.shape
    whole = size - size % block
    blocks = scores[:, :whole].unflatten(1, (-1, block)).amax(2).topk(k).indices
    inside = (blocks[..., None] * block + torch.arange(block, device=scores.device)).flatten(1)
    ids = torch.cat([inside, torch.arange(whole, size, device=scores.device).expand(rows, -1)], dim=1)
    values, places = scores.gather(1, ids).topk(k)
    return values, ids.gather(1, places)
