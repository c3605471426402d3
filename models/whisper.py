"""The Whisper encoder-decoder. It holds weights only, so any number of threads can run it at once."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, pairwise

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from .cache import KVCache
from .checkpoint import Dimensions, Weights
from .folding import fold_for, kept_frames
from .merging import Encoded, merge_frames, merge_schedule
from .operations import ALIGNMENT, HEAD, CrossKV, Cursor, Operations
from .packing import Packing


class Block:
    """What encoder and decoder layers share: the projections around self-attention, and the MLP."""

    def __init__(self, weights: Weights, ops: Operations) -> None:
        self.ops = ops
        qkv = weights.stacked("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj")
        self.qkv = ops.linear(*qkv, weights.pair("self_attn_layer_norm"))
        self.out = ops.linear(*weights.pair("self_attn.out_proj"))
        (up, up_bias), (down, down_bias) = weights.pair("fc1"), weights.pair("fc2")
        if spare := -len(up) % ALIGNMENT:  # A pruned model may have any number of units. Zeros add nothing.
            up, up_bias, down = F.pad(up, (0, 0, 0, spare)), F.pad(up_bias, (0, spare)), F.pad(down, (0, spare))
        self.fc1 = ops.linear(up, up_bias, weights.pair("final_layer_norm"), gelu=True)
        self.fc2 = ops.linear(down, down_bias)
        self.out.feeds(self.fc1)
        self.fc1.feeds(self.fc2)

    def mlp(self, x: Tensor) -> Tensor:
        return self.fc2(self.fc1(x), residual=x)


class EncoderBlock(Block):
    def __call__(self, x: Tensor, packing: Packing) -> Tensor:
        return self.mlp(self.out(self.ops.encoder_attention(self.qkv(x), packing), residual=x))


class DecoderBlock(Block):
    def __init__(self, weights: Weights, ops: Operations, encoder_norm: tuple[Tensor, Tensor]) -> None:
        super().__init__(weights, ops)
        self.cross_q = ops.linear(*weights.pair("encoder_attn.q_proj"), weights.pair("encoder_attn_layer_norm"))
        self.cross_kv = ops.linear(*weights.stacked("encoder_attn.k_proj", "encoder_attn.v_proj"), encoder_norm)
        self.cross_out = ops.linear(*weights.pair("encoder_attn.out_proj"))
        self.out.feeds(self.cross_q)
        self.cross_out.feeds(self.fc1)

    def __call__(self, x: Tensor, cross_kv: CrossKV, self_kv: Tensor, cursor: Cursor) -> tuple[Tensor, Tensor]:
        """x [n, g, t, d] -> the next layer's x, and the cross-attention's queries [n, g * t, d]."""
        x = self.out(self.ops.causal_attention(self.qkv(x), self_kv, cursor), residual=x)
        queries = self.cross_q(x).flatten(1, 2)
        x = self.cross_out(self.ops.cross_attention(queries, cross_kv, cursor).view(x.shape), residual=x)
        return self.mlp(x), queries


class Encoder:
    def __init__(self, weights: Weights, dimensions: Dimensions, ops: Operations) -> None:
        # A convolution is a linear layer over three frames side by side.
        self.conv1, self.conv2 = (ops.linear(*weights.convolution(name), gelu=True) for name in ("conv1", "conv2"))
        self.ops, self.positions = ops, ops.place(weights["embed_positions.weight"])
        layers = (weights.under(f"layers.{i}") for i in range(dimensions.encoder_layers))
        self.blocks = [EncoderBlock(layer, ops.for_encoder()) for layer in layers]
        _connect(self.blocks)
        self._fold, self._schedule = fold_for(dimensions), merge_schedule(dimensions)

    def __call__(self, mel: Tensor, keep: int | None = None) -> Encoded:
        """Encode mel [n, bins, 3000]. Frames (of 20 ms) from `keep` on must be padding, and are folded."""
        return _last(self.layers(mel, [keep] * len(mel)))

    def layers(self, mel: Tensor, keeps: Sequence[int | None], merges: bool = False) -> Iterator[Encoded]:
        """The same, layer by layer, and with a fold for each window. `merges` takes one window, on a CPU."""
        wholes = [len(self.positions) if keep is None else keep for keep in keeps]
        audio = self._embedded(mel.transpose(1, 2), wholes)
        padding = audio.features.shape[1] - wholes[0]
        for layer, block in enumerate(self.blocks, start=1):
            audio = replace(audio, features=block(audio.features, audio.packing))
            if merges and layer in self._schedule:
                audio = merge_frames(audio, padding, self._schedule[layer])
            yield audio

    def _embedded(self, mel: Tensor, keeps: list[int]) -> Encoded:
        """The convolutions stop after two frames of padding: an ordinary one, and one like that at a window's edge."""
        frames, ops = len(self.positions), self.ops
        x = self._convolve(ops.place(mel[:, : 2 * max(keeps) + 4]))
        kept, biases = zip(*(kept_frames(frames, keep, self._fold) for keep in keeps), strict=True)
        places, lengths, edge = np.concatenate(kept), list(map(len, kept)), x.shape[1] - 1
        sources = np.where(places == frames - 1, edge, places.clip(max=edge - 1))
        sources += np.repeat(np.arange(len(x)) * x.shape[1], lengths)
        rows, positions = ops.integers([sources, places])[:, None]
        features = F.embedding(rows, x.flatten(0, 1)).add_(F.embedding(positions, self.positions))
        bias = ops.place(ops.upload(np.concatenate(biases)))
        return Encoded(features, Packing.of(list(zip(lengths, keeps, strict=True)), bias, ops.integers))

    def _convolve(self, mel: Tensor) -> Tensor:
        x = self.conv1(_neighbours(F.pad(mel, (0, 0, 2, 1)), stride=1))
        x[:, 0] = 0  # An extra frame in front serves as the second convolution's padding, which saves a copy.
        return self.conv2(_neighbours(x, stride=2))


class Decoder:
    def __init__(self, weights: Weights, dimensions: Dimensions, ops: Operations) -> None:
        self.ops, self.dimensions = ops, dimensions
        encoder_norm, untied = weights.pair("encoder.layer_norm"), weights.untied_output()
        weights = weights.under("decoder")
        self.positions = ops.place(weights["embed_positions.weight"])
        self._places = ops.integers(range(dimensions.context))
        self.blocks = [
            DecoderBlock(weights.under(f"layers.{i}"), ops, encoder_norm) for i in range(dimensions.decoder_layers)
        ]
        embedding = weights["embed_tokens.weight"]
        self.output = ops.linear(embedding if untied is None else untied, None, weights.pair("layer_norm"))
        self.embed = (self.output if untied is None else ops.linear(embedding, None)).rows
        _connect(self.blocks)
        self.blocks[-1].fc2.feeds(self.output)

    def new_cache(self, slots: int, rows: int | None = None) -> KVCache:
        """By default each slot has one row."""
        size, ops = self.dimensions, self.ops
        return KVCache(
            [ops.new_cross_kv(slots, size.frames, size.width) for _ in self.blocks],
            [ops.new_self_kv(rows or slots, size.context, size.width) for _ in self.blocks],
        )

    def cache_bytes(self) -> tuple[int, int]:
        """What a slot and a row may come to hold."""
        size, layers = self.dimensions, len(self.blocks)
        slot, row = self.ops.new_cross_kv(1, size.frames, size.width), self.ops.new_self_kv(1, size.context, size.width)
        return layers * sum(part.nbytes for part in slot), layers * row.nbytes

    def fill_cross_kv(self, audio: Encoded, cache: KVCache, slots: Sequence[int]) -> None:
        for slot in slots:
            cache.merged.pop(slot, None)
        if audio.places is not None:
            cache.merged[slots[0]] = audio.places
        for block, cross_kv in zip(self.blocks, cache.cross_kv, strict=True):
            self.ops.write_cross_kv(cross_kv, slots, block.cross_kv(audio.features), audio.packing)

    def from_start(self, slots: Sequence[int], length: int, frames: int | None = None) -> Cursor:
        """The cursor for the first `length` tokens of each slot's window, in the row of the same number."""
        places, positions = self.ops.integers(slots), self._places[:length].expand(len(slots), -1)
        used = range(min(slots), max(slots) + 1)
        return Cursor(places, places[:, None], positions, used, length, frames or self.dimensions.frames)

    def __call__(self, tokens: Tensor, cursor: Cursor, cache: KVCache) -> Tensor:
        """tokens [n, g, t] -> states [n, g, t, d], for `logits`."""

        def layers(x: Tensor, cursor: Cursor) -> Tensor:
            return _last(self._layers(x, cursor, cache))[0]

        return self.ops.run_layers(layers, self._embedded(tokens, cursor), cursor, cache)

    def logits(self, states: Tensor) -> Tensor:
        return self.output(states).float()

    def attention_scores(
        self, tokens: Tensor, cursor: Cursor, cache: KVCache, heads: Sequence[tuple[int, int]], frames: int
    ) -> Tensor:
        """Cross-attention of tokens [n, t] before the softmax, for (layer, head) pairs -> [n, heads, t, frames].

        `frames` should end with the audio, before any folded padding.
        """
        layers = self._layers(self._embedded(tokens[:, None], cursor), cursor, cache)
        queries = [q.unflatten(-1, (-1, HEAD)) for _, q in islice(layers, max(heads)[0] + 1)]
        scores = [
            queries[layer][:, :, head] @ self.ops.read_keys(cache.cross_kv[layer], cursor.slots, head, frames).mT
            for layer, head in heads
        ]
        stacked = torch.stack(scores, dim=1).float() * HEAD**-0.5
        for window, slot in enumerate(cursor.slots.tolist() if cache.merged else ()):
            if slot in cache.merged:  # Every part of a merged frame gets its score.
                places = cache.merged[slot][:frames]
                stacked[window, ..., : len(places)] = stacked[window].index_select(-1, places)
        return stacked

    def _embedded(self, tokens: Tensor, cursor: Cursor) -> Tensor:
        return self.embed(tokens) + F.embedding(cursor.positions, self.positions)[:, None]

    def _layers(self, x: Tensor, cursor: Cursor, cache: KVCache) -> Iterator[tuple[Tensor, Tensor]]:
        for block, cross_kv, self_kv in zip(self.blocks, cache.cross_kv, cache.self_kv, strict=True):
            x, queries = block(x, cross_kv, self_kv, cursor)
            yield x, queries


class Whisper:
    def __init__(self, weights: Weights, dimensions: Dimensions, ops: Operations) -> None:
        self.dimensions, self.ops = dimensions, ops
        self.encoder = Encoder(weights.under("encoder"), dimensions, ops)
        self.decoder = Decoder(weights, dimensions, ops)


def _last[T](results: Iterator[T]) -> T:
    """Each earlier one is freed in turn."""
    return deque(results, maxlen=1)[0]


def _connect(blocks: Sequence[Block]) -> None:
    for block, following in pairwise(blocks):
        block.fc2.feeds(following.qkv)


def _neighbours(x: Tensor, stride: int) -> Tensor:
    """[n, frames, d] -> a view [n, runs, 3d] of the runs of three frames that start `stride` apart."""
    return x.flatten(1).unfold(1, 3 * x.shape[2], stride * x.shape[2])
