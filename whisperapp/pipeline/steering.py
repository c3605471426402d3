"""From a request's options to its chain of logits processors."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from ..errors import OptionError
from ..models.checkpoint import Checkpoint
from ..models.forking import no_fork
from ..options import Options
from ..processors.banned_words import BannedWords, word_continuations
from ..processors.chain import Chain
from ..processors.characters import needs_no_space
from ..processors.history import History
from ..processors.hotwords import Hotwords, frequency_ranks
from ..processors.masks import ForcedTokens, Mask, MinimumLength, OpeningMasks
from ..processors.repetition import NoRepeatedNgrams, RepeatPenalties
from ..processors.rule import Rule
from ..processors.sampling import Sampler
from ..processors.sequences import SuppressedSequences
from ..processors.timestamps import TimestampRules
from ..processors.vocabulary import Vocabulary
from ..text.chinese import in_both_scripts
from ..text.tokenizer import TIMESTAMPS, Tokenizer
from .prompt import token_limit

MAX_PHRASE = 100
MAX_BIAS = 1e9

_STEERING = """
    allowed_tokens banned_words begin_suppress_tokens first_allowed_tokens forced_tokens hotword_boost hotwords
    max_initial_timestamp max_new_tokens min_new_tokens no_repeat_ngram_size presence_penalty repetition_penalty
    suppress_sequences suppress_tokens token_bias top_k top_p without_timestamps
""".split()
# What opens a speaker's name or a sound's description in subtitles that Whisper learnt from.
_ANNOTATIONS = r"""
    " # ( ) * + / : ; < = > @ [ \ ] ^ _ ` { | } ~ 「 」 『 』
    << >> <<< >>> -- --- -( -[ (' (" (( )) ((( ))) [[ ]] {{ }} ♪♪ ♪♪♪
""".split()
_NOTES = "♩♪♫♬♭♮♯"


def build_chain(options: Options, tokenizer: Tokenizer, checkpoint: Checkpoint, device: torch.device | str) -> Chain:
    """Options that steer alike get the same object, which spares building it, and copying it into slots."""
    steering = {name: getattr(options, name) for name in _STEERING}
    steering["banned_words"] = in_both_scripts(options.banned_words)
    alike = Options(**steering, processors=tuple(map(_UserProcessor, options.processors)))
    return _chain(alike, tokenizer, checkpoint, torch.device(device))


@lru_cache(maxsize=32)
@no_fork()
def _chain(options: Options, tokenizer: Tokenizer, checkpoint: Checkpoint, device: torch.device) -> Chain:
    limit = token_limit(options, checkpoint.dimensions)
    _check_ids(options, tokenizer)
    _check_ranges(options, limit)
    vocabulary = Vocabulary(tokenizer.end_of_text, tokenizer.first_timestamp, tokenizer.size, device)
    hotwords, attached = ([*map(tokenizer.encode, forms)] for forms in _written_forms(options.hotwords))
    # A hotword such as "TCP/IP" must be possible to write.
    usual = _usually_suppressed(tokenizer, checkpoint).difference(*hotwords, *attached)
    banned = _always_banned(options, vocabulary, usual)
    always = vocabulary.ban(banned) + vocabulary.bias(dict(options.token_bias))
    rules = [
        *_nudges(options, vocabulary, tokenizer, hotwords, attached),
        Mask(always),
        *_moving_bans(options, vocabulary, tokenizer, limit, banned),
        ForcedTokens(vocabulary, dict(options.forced_tokens), limit),
        Sampler(vocabulary, options.top_k, options.top_p),
    ]
    return Chain(vocabulary, rules, options.processors)


def _nudges(
    options: Options, vocabulary: Vocabulary, tokenizer: Tokenizer, hotwords: list[list[int]], attached: list[list[int]]
) -> Iterator[Rule]:
    if options.repetition_penalty != 1 or options.presence_penalty:
        yield RepeatPenalties(vocabulary, options.repetition_penalty, options.presence_penalty)
    if hotwords:
        yield Hotwords(vocabulary, frequency_ranks(tokenizer.spellings), hotwords, attached, options.hotword_boost)


def _moving_bans(
    options: Options, vocabulary: Vocabulary, tokenizer: Tokenizer, limit: int, banned: set[int]
) -> Iterator[Rule]:
    if opening := _opening_masks(options, vocabulary, tokenizer):
        yield OpeningMasks(opening)
    if not options.without_timestamps:
        yield TimestampRules(vocabulary, options.max_initial_timestamp)
    if options.min_new_tokens:
        yield MinimumLength(vocabulary, options.min_new_tokens)
    if options.no_repeat_ngram_size:
        yield NoRepeatedNgrams(vocabulary, options.no_repeat_ngram_size)
    if sequences := [sequence for sequence in options.suppress_sequences if 1 < len(sequence) <= limit]:
        yield SuppressedSequences(vocabulary, sequences)
    if any(map(str.strip, options.banned_words)):
        # If the other bans could use up every token that makes a word longer, no position counts as a free choice.
        spare = len(set(word_continuations(tokenizer.spellings)) - banned) - len(sequences)
        forced = dict(options.forced_tokens) if spare > limit else range(limit)
        yield BannedWords(vocabulary, tokenizer.spellings, options.banned_words, limit, forced)


def _always_banned(options: Options, vocabulary: Vocabulary, usual: set[int]) -> set[int]:
    first = vocabulary.first_timestamp
    banned = set(options.suppress_tokens if options.suppress_tokens is not None else [-1])
    if -1 in banned:
        banned = banned - {-1} | usual
    banned.update(range(vocabulary.end_of_text + 1, first))
    banned.update(range(first if options.without_timestamps else first + TIMESTAMPS, vocabulary.size))
    banned.update(sequence[0] for sequence in options.suppress_sequences if len(sequence) == 1)
    if options.allowed_tokens is not None:
        banned.update(set(range(vocabulary.end_of_text)).difference(options.allowed_tokens))
    return banned


def _opening_masks(options: Options, vocabulary: Vocabulary, tokenizer: Tokenizer) -> list[Tensor]:
    """The bans at a window's first positions. With timestamps, a timestamp comes first and the text second."""
    suppressed, allowed = options.begin_suppress_tokens, set(options.first_allowed_tokens or ())
    if options.without_timestamps:
        positions = [range(vocabulary.size)]
        suppressed = (*tokenizer.encode(" "), vocabulary.end_of_text) if suppressed is None else suppressed
    else:
        positions = [range(vocabulary.first_timestamp, vocabulary.size), range(vocabulary.first_timestamp)]
    if not suppressed and not allowed:
        return []
    others = [set(ids) - allowed if any(token in ids for token in allowed) else set() for ids in positions]
    return [vocabulary.ban(banned.union(suppressed or ())) for banned in others]


def _usually_suppressed(tokenizer: Tokenizer, checkpoint: Checkpoint) -> set[int]:
    """The checkpoint's list. Many fine-tunes have none, and get what the original models list."""
    listed = {
        token for token in checkpoint.generation.get("suppress_tokens") or () if 0 <= token < tokenizer.end_of_text
    }
    if listed:
        return listed
    marks = [tokenizer.encode(space + mark) for mark in _ANNOTATIONS for space in ("", " ")]
    openers = [" -", " '", *(space + note for note in _NOTES for space in ("", " "))]
    return {ids[0] for ids in marks if len(ids) == 1} | {tokenizer.encode(text)[0] for text in openers}


def _written_forms(hotwords: Iterable[str]) -> tuple[set[str], set[str]]:
    """Hotwords as they begin a word or a sentence; and in rarer settings, such as a name after a hyphen."""
    phrases = {" ".join(unicodedata.normalize("NFC", phrase).split()) for phrase in hotwords} - {""}
    unspaced = {phrase for phrase in phrases if needs_no_space(phrase[0])}
    spaced = {" " + first + phrase[1:] for phrase in phrases - unspaced for first in (phrase[0], phrase[0].upper())}
    rarer = {phrase for phrase in phrases if phrase[0].isupper()} | {" " + phrase for phrase in unspaced}
    return spaced | unspaced, rarer


def _check_ids(options: Options, tokenizer: Tokenizer) -> None:
    known = {
        "suppress_tokens": [token for token in options.suppress_tokens or () if token != -1],
        "begin_suppress_tokens": options.begin_suppress_tokens or (),
        "suppress_sequences": [token for sequence in options.suppress_sequences for token in sequence],
        "allowed_tokens": options.allowed_tokens or (),
        "token_bias": [token for token, _ in options.token_bias],
    }
    written = {
        "first_allowed_tokens": options.first_allowed_tokens or (),
        "forced_tokens": [token for _, token in options.forced_tokens],
    }
    timestamps = range(
        tokenizer.first_timestamp, tokenizer.first_timestamp + TIMESTAMPS * (not options.without_timestamps)
    )
    for name, ids in (known | written).items():
        for token in ids:
            if not 0 <= token < tokenizer.size:
                raise OptionError(f"{name} has the id {token}, but this model's run from 0 to {tokenizer.size - 1}")
            if name in written and token > tokenizer.end_of_text and token not in timestamps:
                raise OptionError(f"{name} has {tokenizer.id_to_token(token)}, which cannot be written here")


def _check_ranges(options: Options, limit: int) -> None:
    positions = [position for position, _ in options.forced_tokens]
    if options.min_new_tokens > limit:
        raise OptionError(f"min_new_tokens ({options.min_new_tokens}) is above max_new_tokens ({limit})")
    if not all(0 <= position < limit for position in positions) or len(set(positions)) < len(positions):
        raise OptionError(f"forced_tokens needs different positions between 0 and {limit - 1}")
    if not all(abs(amount) <= MAX_BIAS for _, amount in options.token_bias):
        raise OptionError(f"token_bias takes amounts between {-MAX_BIAS:g} and {MAX_BIAS:g}")
    if not all(options.suppress_sequences):
        raise OptionError("suppress_sequences has an empty sequence")
    for name in ("allowed_tokens", "first_allowed_tokens"):
        if getattr(options, name) == ():
            raise OptionError(f"{name} is empty, which leaves nothing to write")
    for name in ("hotwords", "banned_words"):
        if len(longest := max(getattr(options, name), key=len, default="")) > MAX_PHRASE:
            raise OptionError(f"{name} takes a list of phrases of up to {MAX_PHRASE} characters, not {longest!r:.40}…")


class _UserProcessor:
    """A user's processor. It is compared by identity, as it may be unhashable, and what it returns is checked."""

    def __init__(self, processor: Callable[..., Any]) -> None:
        self._processor = processor

    def __hash__(self) -> int:
        return id(self._processor)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _UserProcessor) and other._processor is self._processor

    def __call__(self, logits: Tensor, history: History) -> Tensor:
        try:
            result = self._processor(logits, history)
        except Exception:
            raise
        except BaseException as error:  # Such as SystemExit, which is meant for no thread of ours or of the caller's.
            raise OptionError(f"processor {self._processor!r:.60} raised {error!r:.60}") from error
        if not isinstance(result, Tensor) or result.shape != logits.shape or result.device != logits.device:
            raise OptionError(f"processor {self._processor!r:.60} must return logits of the shape and device it gets")
        return result
