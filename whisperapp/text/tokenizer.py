"""Whisper's tokenizer: a thin layer over `tokenizers` in which a user's text always stays text."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import tokenizers

from ..errors import ModelError, OptionError
from ..models.checkpoint import Checkpoint, CheckpointError
from .languages import LANGUAGES, language_code

TIMESTAMPS = 1501
Side = Literal["left", "right"]

# A fine-tune saved without tokenizer files uses those of the family that it came from.
_FAMILIES = {51864: "tiny.en", 51865: "tiny", 51866: "turbo"}
# Byte-level BPE shows printable bytes as themselves, and the others as the characters from U+0100 on.
_UNPRINTABLE = {0x100 + place: byte for place, byte in enumerate([*range(0x21), *range(0x7F, 0xA1), 0xAD])}


@dataclass(frozen=True)
class Encoding:
    """One text of a batch. Control tokens and padding count as special, and have the offsets (0, 0)."""

    ids: list[int]
    attention_mask: list[int]
    special_tokens_mask: list[int]
    offsets: list[tuple[int, int]]  # In characters of the text.
    length: int  # Without padding.


class Tokenizer:
    """The tokenizer of a size name, a hub id or a folder. Ids differ between models, so take them from here."""

    def __init__(self, model: str | Checkpoint, revision: str | None = None) -> None:
        try:
            checkpoint = model if isinstance(model, Checkpoint) else Checkpoint(str(model), revision)
            pieces, added = _read(checkpoint)
        except CheckpointError as error:
            raise ModelError(str(error)) from error
        # This one knows no control tokens, so it cannot find them in a text.
        self._text = tokenizers.Tokenizer(pieces)
        self._text.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
        self._name, self._special = checkpoint.name, added
        self.size = checkpoint.dimensions.vocabulary
        self.end_of_text = self._named("endoftext")
        self.start_of_transcript = self._named("startoftranscript")
        self.start_of_previous = self._named("startofprev")
        self.no_speech = self._named("nospeech", "nocaptions")
        self.no_timestamps = self._named("notimestamps")
        # Older tokenizer files stop before the timestamps.
        self.first_timestamp = self.no_timestamps + 1
        if self.first_timestamp + TIMESTAMPS > self.size:
            raise ModelError(f"the tokenizer of model {self._name!r} does not fit its {self.size} tokens")
        self._special |= {f"<|{step / 50:.2f}|>": self.first_timestamp + step for step in range(TIMESTAMPS)}
        self._special["<|endoftext|>"] = self.end_of_text
        self._spelt: dict[int, bytes] = {}
        self._special_names = {token: name for name, token in self._special.items()}
        # English-only models list the language tokens, but were not trained on them.
        multilingual = checkpoint.generation.get("is_multilingual", self.size > min(_FAMILIES))
        names = {f"<|{code}|>": code for code in LANGUAGES if multilingual}
        self.languages = {names[name]: token for token, name in sorted(self._special_names.items()) if name in names}

    def start(self, language: str = "en", task: str = "transcribe", timestamps: bool = True) -> list[int]:
        """The control tokens that open a transcript."""
        code = language_code(language)
        if code not in (self.languages or ["en"]):
            raise OptionError(f"model {self._name!r} does not know {LANGUAGES[code]}; large-v3 does")
        if task not in ("transcribe", "translate"):
            raise OptionError(f"unknown task {task!r:.40}: give 'transcribe' or 'translate'")
        choices = [self.languages[code], self._named(task)] if self.languages else []
        return [self.start_of_transcript, *choices, *([] if timestamps else [self.no_timestamps])]

    def encode(self, text: str) -> list[int]:
        """Text tokens only. A word in running text starts with a space."""
        return self._text.encode(text).ids  # type: ignore[no-any-return]

    def encode_batch(
        self,
        texts: Iterable[str],
        *,
        special_tokens: bool = False,
        language: str = "en",
        task: str = "transcribe",
        max_length: int | None = None,
        truncate_side: Side = "right",
        pad_to: Literal["longest"] | int | Sequence[int] | None = None,
        pad_side: Side = "right",
    ) -> list[Encoding]:
        """Encode many texts. `special_tokens` puts each between `start(language, task, False)` and end-of-text.

        `max_length` counts those too, but only text is cut. `pad_to` is "longest", a length, or several lengths, of
        which the smallest that holds every text is taken. Padding is end-of-text.
        """
        opening, closing = (self.start(language, task, False), [self.end_of_text]) if special_tokens else ([], [])
        frame = len(opening) + len(closing)
        if not {truncate_side, pad_side} <= {"left", "right"}:
            raise OptionError(f"a side is 'left' or 'right', not {truncate_side!r} and {pad_side!r}")
        if max_length is not None and max_length < frame:
            raise OptionError(f"max_length must be at least {frame}, not {max_length}")
        encoded = self._text.encode_batch([texts] if isinstance(texts, str) else list(texts))
        if max_length is not None:
            for text in encoded:
                text.truncate(max_length - frame, direction=truncate_side)
        width = _padded_width(pad_to, frame + max(map(len, encoded), default=0))
        return [self._framed(text, opening, closing, width, pad_side) for text in encoded]

    def decode(self, ids: Iterable[int], special_tokens: bool = False) -> str:
        """The text of `ids`. Control tokens and timestamps are left out, or with `special_tokens` spelt out."""
        kept = (token for token in map(int, ids) if special_tokens or token < self.end_of_text)
        # The model sometimes writes part of a character and moves on.
        return b"".join(map(self.token_bytes, kept)).decode(errors="ignore")

    def decode_batch(self, batch: Iterable[Iterable[int]], special_tokens: bool = False) -> list[str]:
        return [self.decode(ids, special_tokens) for ids in batch]

    def token_to_id(self, token: str) -> int | None:
        """The id of a token as the vocabulary spells it, such as "Ġthe", "<|fr|>" or "<|1.00|>"."""
        return self._special.get(token, self._text.token_to_id(token))

    def id_to_token(self, token: int) -> str | None:
        if not 0 <= token < self.size:
            return None
        return self._special_names.get(token) or self._text.id_to_token(token)

    def token_bytes(self, token: int) -> bytes:
        """A token's UTF-8, which may hold part of a character."""
        if (spelling := self._spelt.get(token)) is None:
            spelling = self._spelt[token] = self._spell(token)
        return spelling

    def _spell(self, token: int) -> bytes:
        if not 0 <= token < self.size:
            raise OptionError(f"model {self._name!r} has no token {token}: ids run from 0 to {self.size - 1}")
        if token in self._special_names:
            return self._special_names[token].encode()
        return (self._text.id_to_token(token) or "").translate(_UNPRINTABLE).encode("latin-1")

    @cached_property
    def spellings(self) -> tuple[bytes, ...]:
        """`token_bytes` of every text token."""
        return tuple(map(self._spell, range(self.end_of_text)))

    def _named(self, *names: str) -> int:
        for name in names:
            if (token := self.token_to_id(f"<|{name}|>")) is not None:
                return token
        raise ModelError(f"the tokenizer of model {self._name!r} has no <|{names[0]}|> token")

    def _framed(
        self, text: tokenizers.Encoding, opening: list[int], closing: list[int], width: int, side: Side
    ) -> Encoding:
        length = len(opening) + len(text) + len(closing)
        padding = [self.end_of_text] * (width - length)
        left, right = (padding, []) if side == "left" else ([], padding)
        before, after = left + opening, closing + right
        return Encoding(
            ids=before + text.ids + after,
            attention_mask=[0] * len(left) + [1] * length + [0] * len(right),
            special_tokens_mask=[1] * len(before) + [0] * len(text) + [1] * len(after),
            offsets=[(0, 0)] * len(before) + text.offsets + [(0, 0)] * len(after),
            length=length,
        )


def _padded_width(pad_to: str | int | Sequence[int] | None, longest: int) -> int:
    if pad_to is None:
        return 0
    if isinstance(pad_to, str):
        if pad_to != "longest":
            raise OptionError(f"pad_to is 'longest', a length or several lengths, not {pad_to!r:.40}")
        return longest
    fitting = [width for width in ([pad_to] if isinstance(pad_to, int) else pad_to) if width >= longest]
    if not fitting:
        raise OptionError(f"a text of {longest} tokens does not fit pad_to={pad_to}; set max_length to cut it")
    return min(fitting)


def _read(checkpoint: Checkpoint) -> tuple[tokenizers.models.Model, dict[str, int]]:
    """The BPE model, and the ids of the tokens added to it."""
    whole = checkpoint.find("tokenizer.json")
    if not whole and not checkpoint.find("vocab.json") and checkpoint.dimensions.vocabulary in _FAMILIES:
        return _read(Checkpoint(_FAMILIES[checkpoint.dimensions.vocabulary]))
    parts = [] if whole else [checkpoint.require(name) for name in ("vocab.json", "merges.txt", "added_tokens.json")]
    try:
        if whole:
            loaded = tokenizers.Tokenizer.from_file(str(whole))
            return loaded.model, {added.content: token for token, added in loaded.get_added_tokens_decoder().items()}
        return tokenizers.models.BPE.from_file(str(parts[0]), str(parts[1])), dict(json.loads(parts[2].read_bytes()))
    except Exception as error:  # The library raises nothing narrower.
        raise CheckpointError(f"the tokenizer of model {checkpoint.name!r} is damaged: {error}") from error
