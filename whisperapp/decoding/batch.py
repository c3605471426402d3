"""Windows that decode side by side, each at its own position. They fill slots 0 to n - 1, and come and go singly."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from ..audio.mel import log_mel
from ..models.cache import Cache
from ..models.operations import Cursor
from ..models.whisper import Whisper, from_start
from ..text.tokenizer import Tokenizer
from .attempt import Attempt, Candidate, Impression
from .graphs import Graphs, Run, Shape
from .loops import loop_start
from .search import Recipe, Search

LOOP_WATCH = 8  # Steps between two looks for loops.


@dataclass
class Slot:
    frames: int
    attempt: Attempt | None = None
    span: int = 0  # Positions written so far, at most: the host counts steps instead of asking the device.


class Batch:
    def __init__(
        self, model: Whisper, tokenizer: Tokenizer, recipe: Recipe, capacity: int, record: Callable[[Run], Run] | None
    ) -> None:
        self.model, self.tokenizer, self.recipe, self.capacity = model, tokenizer, recipe, capacity
        size, self.device = model.dimensions, model.ops.device
        self.slots: list[Slot] = []
        self.cache = model.decoder.new_cache(capacity, recipe.rows)
        self.search = Search.empty(recipe, capacity, size.context, self.device)
        self._vacant = Search.empty(recipe, 1, size.context, self.device)
        largest = Shape(capacity, size.context, size.frames, sampling=True)
        self._graphs = Graphs(largest, record) if record and recipe.chain.capturable else None
        self._views: dict[int, tuple[Cache, Search]] = {}
        self._unwatched = 0

    @property
    def frames(self) -> int:
        return max(slot.frames for slot in self.slots)

    def admit(self, sounds: Sequence[np.ndarray], keep: int | None, between_layers: Run) -> list[Impression]:
        """Encode windows into the next free slots, folding the frames from `keep` on."""
        samples = torch.zeros(len(sounds), max(map(len, sounds)), dtype=torch.float32, pin_memory=self._pins)
        for row, sound in zip(samples.numpy(), sounds, strict=True):
            row[: len(sound)] = sound
        mel = log_mel(samples.to(self.device, non_blocking=self._pins), self.model.dimensions.mel_bins)
        audio = self.model.encoder(mel, keep, between_layers)
        cache, frames = self.cache[len(self.slots) : len(self.slots) + len(sounds)], audio.features.shape[1]
        self.model.decoder.listen(audio, cache)
        self.slots += [Slot(frames) for _ in sounds]
        return self._impressions(cache, len(sounds), frames)

    def begin(self, first: int, attempts: Sequence[Attempt]) -> None:
        """Start an attempt in each slot from `first` on. A retry reuses the slot, and so its encoder output."""
        slots = slice(first, first + len(attempts))
        known = [(attempt.prompt + attempt.prefix)[:-1] for attempt in attempts]
        if longest := max(map(len, known)):  # What is written past a shorter prompt is overwritten before it is read.
            tokens = torch.tensor([row + [0] * (longest - len(row)) for row in known], device=self.device)
            self.model.decoder(tokens[:, None], from_start(tokens), self.cache[slots], self.frames)
        search = Search.empty(self.recipe, len(attempts), self.model.dimensions.context, torch.device("cpu"))
        for index, (slot, attempt) in enumerate(zip(self.slots[slots], attempts, strict=True)):
            search.begin(index, attempt)
            slot.attempt, slot.span = attempt, len(known[index])
        self.search[slots].assign(search)

    def advance(self, steps: int) -> dict[int, list[Candidate]]:
        """Take some steps without a look at their results, then return the candidates of the slots that are done."""
        attempts = [slot.attempt for slot in self.slots if slot.attempt]
        sampling = any(attempt.temperature > 0 for attempt in attempts)
        for _ in range(steps):
            for slot in self.slots:
                slot.span = min(slot.span + 1, self.model.dimensions.context)
            shape = Shape(len(self.slots), max(slot.span for slot in self.slots), self.frames, sampling)
            if self._graphs:
                self._graphs.run(self.step, shape)
            else:
                self.step(shape)
        live = self.search.live().tolist()
        self._unwatched += steps
        looping = self._looping(attempts) if self._unwatched >= LOOP_WATCH else set()
        done = [index for index in range(len(attempts)) if not live[index] or index in looping]
        return {index: self.search.candidates(index, attempts[index]) for index in done}

    def step(self, shape: Shape) -> None:
        """One token for every row: the decoder, the processors and the choice, all on the device."""
        if shape.windows not in self._views:
            self._views[shape.windows] = self.cache[: shape.windows], self.search[: shape.windows]
        cache, search = self._views[shape.windows]
        cursor = Cursor(search.positions(), shape.span, search.ancestry if self.recipe.rows > 1 else None)
        states = self.model.decoder(search.last[..., None], cursor, cache, shape.frames)
        search.step(self.recipe, self.model.decoder.logits(states).flatten(0, 2), shape.span, shape.sampling)

    def remove(self, index: int) -> None:
        """Free a slot. The last window moves into it, so that the rest stay side by side."""
        moved, last = self.slots.pop(), len(self.slots)
        if index != last:
            self.slots[index] = moved
            self.cache.move(last, index, moved.span)
            self.search[index : index + 1].assign(self.search[last : last + 1])
        self.search[last : last + 1].assign(self._vacant)

    @property
    def _pins(self) -> bool:
        return self.device.type == "cuda"

    def _impressions(self, cache: Cache, windows: int, frames: int) -> list[Impression]:
        """The first token after start-of-transcript names the language, or says that there is no speech."""
        tokenizer, decoder = self.tokenizer, self.model.decoder
        tokens = torch.full((windows, 1), tokenizer.start_of_transcript, device=self.device)
        logits = decoder.logits(decoder(tokens[:, None], from_start(tokens), cache, frames)).flatten(0, 2)
        no_speech = logits.softmax(1)[:, tokenizer.no_speech].tolist()
        languages = logits[:, list(tokenizer.languages.values())].softmax(1).cpu().numpy()
        return [Impression(*heard) for heard in zip(no_speech, languages, strict=True)]

    def _looping(self, attempts: list[Attempt]) -> set[int]:
        """The slots whose best row is caught in a loop."""
        self._unwatched = 0
        best = self.search.scores.argmax(1)[:, None, None].expand(-1, 1, self.search.tokens.shape[2])
        rows, lengths = self.search.tokens.gather(1, best)[:, 0].cpu().numpy(), self.search.lengths.tolist()
        written = ((index, rows[index, len(each.prefix) : lengths[index]]) for index, each in enumerate(attempts))
        return {
            index
            for index, tokens in written
            if attempts[index].stops_loops and loop_start(tokens[tokens < self.recipe.end_of_text]) is not None
        }
