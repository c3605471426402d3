"""The cross-attention heads that say when a token was spoken.

The heads that a checkpoint names were picked for following the audio, and run up to 90 ms early or late, depending
on the model. Others stay on a token's own sound. They are found by playing the model a sentence with known times.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.resources import files
from itertools import product

import numpy as np
import torch
from torch import Tensor

from ..audio import RATE
from ..audio.mel import log_mel
from ..audio.recording import open_audio
from ..models.cache import KVCache
from ..models.operations import Cursor
from ..models.whisper import Whisper
from ..text.tokenizer import Tokenizer
from .path import STEP, pause_scores, token_frames

Head = tuple[int, int]  # Layer and head.
MOST_AHEAD, MOST_BEHIND = 6, 3
BEHIND_SHARE = 2 / 3
MOST_LAG = 5  # Frames; a word that is further out is a slip, not a sign of lag.
ON_TARGET = 0.5  # The share of its attention that a useful head keeps inside the right word.


@dataclass(frozen=True)
class Heads:
    ahead: Sequence[Head]  # Attend to the sound of the token that comes next.
    behind: Sequence[Head]  # Attend to the sound of the token just read; they sit in earlier layers, and are sharper.
    lag: float = 0.0  # Frames by which they are late, on average.

    def attention(self, model: Whisper, cache: KVCache, tokens: Tensor, cursor: Cursor, frames: list[int]) -> Tensor:
        """Where tokens [n, t] lie in each window's first `frames` -> [n, t - 1, frames], from the second token on."""
        scores = model.decoder.attention_scores(tokens, cursor, cache, [*self.ahead, *self.behind], max(frames))
        beyond = torch.arange(max(frames), device=tokens.device) >= model.ops.integers(frames)[:, None, None, None]
        weights = scores.masked_fill_(beyond, -torch.inf).softmax(-1)
        attention = weights[:, : len(self.ahead), :-1].mean(1)
        if self.behind:
            attention = attention.lerp(weights[:, len(self.ahead) :, 1:].mean(1), BEHIND_SHARE)
        whole, part = divmod(self.lag, 1)
        return attention.roll(-int(whole), -1).lerp(attention.roll(-int(whole) - 1, -1), part)


# What `probe` finds in the stock models, by width, decoder layers and vocabulary. It spares them the time.
KNOWN: dict[tuple[int, int, int], Heads] = {
    (384, 4, 51865): Heads([(2, 2), (2, 5), (3, 1), (3, 3)], [(0, 4), (1, 2), (2, 0)], 1.6),  # tiny
    (384, 4, 51864): Heads([(1, 5), (2, 1), (2, 5), (3, 3), (3, 4), (3, 5)], [(0, 4), (1, 2), (2, 4)], 0.9),  # tiny.en
    (512, 6, 51865): Heads([(3, 1), (4, 7), (5, 1), (5, 3), (5, 6)], [(0, 5), (2, 2), (3, 0)], -0.3),  # base
    (512, 6, 51864): Heads([(3, 3), (4, 4), (4, 7), (5, 7)], [(2, 0), (3, 1)], -0.6),  # base.en
    (768, 12, 51865): Heads(
        [(5, 9), (8, 0), (8, 4), (8, 8), (9, 8), (10, 5)], [(3, 10), (4, 0), (7, 8)], -0.3
    ),  # small
    (768, 12, 51864): Heads(
        [(6, 6), (7, 3), (7, 7), (8, 2), (8, 5), (9, 10)], [(3, 7), (4, 1), (6, 7)], -0.2
    ),  # small.en
    (1280, 4, 51866): Heads([(2, 4), (3, 6), (3, 12), (3, 14), (3, 17), (3, 18)], [(1, 1), (2, 11)], -0.6),  # turbo
}


def choose_heads(model: Whisper, tokenizer: Tokenizer, named: Sequence[Head]) -> Heads:
    """A checkpoint that names heads has kept a stock model's layers; one that names none may have any."""
    size = model.dimensions
    known = KNOWN.get((size.width, size.decoder_layers, size.vocabulary))
    return known if known and named else probe(model, tokenizer, named)


def probe(model: Whisper, tokenizer: Tokenizer, named: Sequence[Head] = ()) -> Heads:
    """Find the heads that keep to the right word in a known recording, and how late they run."""
    size, device = model.dimensions, model.ops.device
    samples, words = _sentence()
    frames = len(samples) // STEP
    cache = model.decoder.new_cache(1)
    mel = log_mel(torch.from_numpy(samples)[None].to(device), size.mel_bins)
    model.decoder.fill_cross_kv(model.encoder(mel, keep=frames + RATE // STEP), cache, [0])

    opening = tokenizer.start("en", "transcribe", timestamps=False)
    ids = [tokenizer.encode(word) for word, _, _ in words]
    tokens = torch.tensor([sum(ids, opening)], device=device)
    cursor = model.decoder.from_start([0], tokens.shape[1])
    spans = np.repeat([times for _, *times in words], list(map(len, ids)), axis=0) * RATE / STEP
    spoken = np.flatnonzero(spans[:, 0] < spans[:, 1])  # Punctuation has no length.
    rows, spans = len(opening) - 1 + spoken, spans[spoken]

    candidates = list(product(range(size.decoder_layers), range(size.heads)))
    weights = model.decoder.attention_scores(tokens, cursor, cache, candidates, frames)[0].softmax(-1).cpu().numpy()
    ahead, behind = (_rank(weights[:, rows + read], spans, candidates) for read in (0, 1))
    # A model that has lost its English may do badly with every head.
    heads = Heads(_useful(ahead, MOST_AHEAD) or named or list(ahead)[:MOST_AHEAD], _useful(behind, MOST_BEHIND))

    opens_word = np.diff(spans[:, 0], prepend=-1) > 0
    attention = heads.attention(model, cache, tokens, cursor, [frames])[0].cpu().numpy()[rows]
    errors = token_frames(attention, pause_scores(samples, None, frames), opens_word)[:, 0] - spans[:, 0]
    return replace(heads, lag=round(float(errors[opens_word].clip(-MOST_LAG, MOST_LAG).mean()), 1))


def _rank(weights: np.ndarray, spans: np.ndarray, heads: list[Head]) -> dict[Head, float]:
    """The share of each head's weights [heads, tokens, frames] that lies inside the tokens' words, best first."""
    middles = np.arange(weights.shape[-1]) + 0.5
    shares = (weights * ((spans[:, :1] < middles) & (middles < spans[:, 1:]))).sum(-1)
    return {heads[i]: shares[i].mean() for i in np.argsort(-np.log(shares + 0.02).mean(1))}  # A missed word costs most.


def _useful(ranked: dict[Head, float], most: int) -> list[Head]:
    return sorted(head for head in list(ranked)[:most] if ranked[head] >= ON_TARGET)


def _sentence() -> tuple[np.ndarray, list[tuple[str, float, float]]]:
    folder = files(__package__)
    with open_audio((folder / "probe.ogg").read_bytes()) as recording:
        samples = np.concatenate([block[0] for block in recording.blocks()])
    return samples, json.loads((folder / "probe.json").read_bytes())["words"]
