"""Greedy search, sampling and beam search as one step on fixed shapes, with no read-back to the host.

Each of n windows has g rows. A row whose score is -inf is dead: it is computed with the rest, and ignored.
Every step leaves a record in a trail, from which the host traces the hypotheses once a window is done.
"""

from dataclasses import dataclass, fields

import numpy as np
import torch
from torch import Tensor

from ..processors.chain import Chain
from ..processors.history import History
from .attempt import Attempt, Candidate

TOKEN, PARENT, LOGPROB, ENDING, TOP = range(5)  # A record's columns; from TOP on, the likeliest ids, then their scores.


@dataclass(frozen=True)
class Recipe:
    """What windows must have in common to share a batch."""

    chain: Chain
    limit: int  # Most tokens in a window, before its end-of-text.
    end_of_text: int
    rows: int = 1
    beams: int = 1
    top_logprobs: int = 0


@dataclass(frozen=True)
class Search:
    """The state of a batch. It is only ever written in place, as a captured graph needs."""

    last: Tensor  # [n, g]: the token to feed next.
    origin: Tensor  # [n]: the position of the prompt's last token.
    lengths: Tensor  # [n]: tokens generated.
    tokens: Tensor  # [n, g, steps]
    scores: Tensor  # [n, g]
    ancestry: Tensor  # [n, g, context]; see `Cursor`.
    wanted: Tensor  # [n]: hypotheses that have yet to end.
    speech_end: Tensor  # [n]
    wary_until: Tensor  # [n]
    temperature: Tensor  # [n]
    draws: Tensor  # [n, g, steps]: each window's own random stream, drawn ahead.
    trail: Tensor  # [n, steps, g, columns]

    @classmethod
    def empty(cls, recipe: Recipe, n: int, context: int, device: torch.device) -> "Search":
        def zeros(*shape: int, dtype: torch.dtype = torch.int64) -> Tensor:
            return torch.zeros(shape, dtype=dtype, device=device)

        g, steps, real = recipe.rows, recipe.limit + 2, torch.float32
        return cls(
            last=zeros(n, g),
            origin=zeros(n),
            lengths=zeros(n),
            tokens=zeros(n, g, steps),
            scores=zeros(n, g, dtype=real) - torch.inf,
            ancestry=zeros(n, g, context),
            wanted=zeros(n),
            speech_end=zeros(n),
            wary_until=zeros(n),
            temperature=zeros(n, dtype=real),
            draws=zeros(n, g, steps, dtype=real),
            trail=zeros(n, steps, g, TOP + 2 * recipe.top_logprobs, dtype=real),
        )

    def __getitem__(self, windows: slice) -> "Search":
        return Search(*(getattr(self, each.name)[windows] for each in fields(self)))

    def assign(self, other: "Search") -> None:
        for each in fields(self):
            getattr(self, each.name).copy_(getattr(other, each.name))

    def begin(self, window: int, attempt: Attempt) -> None:
        """Set an empty window up for an attempt, whose prompt and prefix row 0 has read up to their last token."""
        given = len(attempt.prefix)
        self.last[window] = (attempt.prompt + attempt.prefix)[-1]
        self.origin[window], self.lengths[window] = len(attempt.prompt) - 1, given
        self.tokens[window, :, :given] = torch.tensor(attempt.prefix, dtype=torch.int64)
        self.scores[window, : attempt.rows] = 0
        self.wanted[window], self.speech_end[window] = attempt.wanted, attempt.speech_end
        self.temperature[window], self.wary_until[window] = attempt.temperature, attempt.wary_until
        if attempt.temperature:
            self.draws[window] = torch.from_numpy(np.random.default_rng(attempt.seed).random(self.draws.shape[1:], "f"))

    def positions(self) -> Tensor:
        """Where this step writes, [n, 1]. Each row is marked as the holder of what it writes there."""
        positions = (self.origin + self.lengths)[:, None]
        if self.last.shape[1] > 1:
            self.ancestry.scatter_(2, self._per_row(positions)[..., None], self._own_rows()[..., None])
        return positions

    def step(self, recipe: Recipe, logits: Tensor, span: int, sampling: bool) -> None:
        """Choose each row's next token from logits [n * g, vocabulary]. `sampling` if any temperature is above 0."""
        n, g = self.last.shape
        lengths = self._per_row(self.lengths[:, None])
        marks = (self._per_row(each[:, None]).flatten() for each in (self.speech_end, self.wary_until))
        logprobs = recipe.chain(logits, History(self.tokens[..., :span].flatten(0, 1), lengths.flatten(), *marks))
        ending = self.scores + logprobs[:, recipe.end_of_text].view(n, g)
        token, parent, ended = self._choose(recipe, logprobs, ending, sampling)

        logprob = logprobs.view(n, -1).gather(1, parent * logprobs.shape[1] + token)
        record = torch.stack([token, parent, logprob, ending.where(ended, -torch.inf)], dim=2)
        if recipe.top_logprobs:
            values, ids = _top(logprobs, recipe.top_logprobs)
            record = torch.cat([record, ids.view(n, g, -1), values.view(n, g, -1)], dim=2)
        self.trail.scatter_(1, self.lengths[:, None, None, None].expand(n, 1, *record.shape[1:]), record[:, None])

        if recipe.beams > 1:
            for table in (self.tokens[..., :span], self.ancestry[..., :span]):
                table.copy_(table.gather(1, parent[..., None].expand_as(table)))
        self.tokens.scatter_(2, lengths[..., None], token[..., None])
        self.last.copy_(token)
        self.lengths.add_(self.live())
        self.wanted.sub_(ended.sum(1))
        goes_on = (token != recipe.end_of_text) & (self.wanted[:, None] > 0)
        self.scores.copy_((self.scores.gather(1, parent) + logprob).where(goes_on, -torch.inf))

    def live(self) -> Tensor:
        """Which windows are still being searched, [n]."""
        return self.scores.amax(1) > -torch.inf

    def candidates(self, window: int, attempt: Attempt) -> list[Candidate]:
        """A window's hypotheses in the order that they ended, or its live rows if it was stopped before any did."""
        trail = self.trail[window, len(attempt.prefix) : int(self.lengths[window])].cpu().numpy()
        endings = trail[..., ENDING]
        ended = sorted(zip(*np.nonzero(endings > -np.inf), strict=True), key=lambda at: (at[0], -endings[at]))
        if ended:
            return [_trace(trail[:step], row, endings[step, row], True) for step, row in ended[: attempt.wanted]]
        scores = self.scores[window].tolist()
        return [_trace(trail, row, score, False) for row, score in enumerate(scores) if score > -np.inf]

    def _choose(self, recipe: Recipe, logprobs: Tensor, ending: Tensor, sampling: bool) -> tuple[Tensor, ...]:
        """Each new row's token and parent row, and which of the old rows end here; all [n, g]."""
        if recipe.beams == 1:
            return self._choose_apart(recipe, logprobs, sampling)
        together = self._choose_beams(recipe, logprobs, ending)
        if not sampling:
            return together
        apart, samples = self._choose_apart(recipe, logprobs, sampling), self.temperature[:, None] > 0
        return tuple(sampled.where(samples, searched) for sampled, searched in zip(apart, together, strict=True))

    def _choose_apart(self, recipe: Recipe, logprobs: Tensor, sampling: bool) -> tuple[Tensor, ...]:
        if sampling:
            draws = self.draws.gather(2, self._per_row(self.lengths[:, None])[..., None])
            token = recipe.chain.sample(logprobs, self._per_row(self.temperature[:, None]).flatten(), draws.flatten())
        else:
            token = _top(logprobs, 1)[1]
        token = token.view_as(self.last)
        return token, self._own_rows(), (token == recipe.end_of_text) & (self.scores > -torch.inf)

    def _choose_beams(self, recipe: Recipe, logprobs: Tensor, ending: Tensor) -> tuple[Tensor, ...]:
        """The best continuations become the beams. An ending counts if it beats the worst of them."""
        (n, g), each = self.last.shape, recipe.rows + 1
        values, ids = (part.view(n, -1) for part in _top(logprobs, each))
        totals = (values.view(n, g, each) + self.scores[..., None]).view(n, -1)
        best, chosen = totals.masked_fill_(ids == recipe.end_of_text, -torch.inf).topk(g)
        token = ids.gather(1, chosen).masked_fill_(self._own_rows() >= recipe.beams, recipe.end_of_text)
        return token, chosen // each, ending > best[:, recipe.beams - 1, None]

    def _per_row(self, per_window: Tensor) -> Tensor:
        return per_window.expand_as(self.last)

    def _own_rows(self) -> Tensor:
        return torch.arange(self.last.shape[1], device=self.last.device).expand_as(self.last)


def _top(scores: Tensor, k: int, block: int = 128) -> tuple[Tensor, Tensor]:
    """`topk` along the vocabulary, several times faster: the k best lie in the k blocks with the best maxima."""
    rows, size = scores.shape
    whole = size - size % block
    blocks = scores[:, :whole].unflatten(1, (-1, block)).amax(2).topk(k).indices
    inside = (blocks[..., None] * block + torch.arange(block, device=scores.device)).flatten(1)
    ids = torch.cat([inside, torch.arange(whole, size, device=scores.device).expand(rows, -1)], dim=1)
    values, places = scores.gather(1, ids).topk(k)
    return values, ids.gather(1, places)


def _trace(trail: np.ndarray, row: int, score: float, ended: bool) -> Candidate:
    tokens, logprobs, top = [], [], []
    for records in reversed(trail.tolist()):
        tokens.append(int(records[row][TOKEN]))
        logprobs.append(records[row][LOGPROB])
        row = int(records[row][PARENT])
        likeliest = records[row][TOP:]
        pairs = zip(likeliest[: len(likeliest) // 2], likeliest[len(likeliest) // 2 :], strict=True)
        top.append([(int(token), logprob) for token, logprob in pairs if logprob > -np.inf])
    return Candidate(tokens[::-1], logprobs[::-1], top[::-1], float(score), ended)
