"""Words and phrases never to write, in any case and however they are split into tokens.

Whether "cat" is the banned word or the start of "catalogue" shows only at the next token. So the letters may be
written, and then the word must go on: no space, punctuation or timestamp may follow. If the model would rather end the
word, making it go on would glue the next one to it. So the row ends there, and the caller takes the last token back and
resumes. At a position that was taken back, or near a forced token, a row must not complete the letters at all.
"""

import unicodedata
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cache, lru_cache
from itertools import accumulate

import torch
from torch import Tensor

from .characters import TRAILING, WAITING, CharacterReader, as_text, fold, in_word, is_whole, may_continue_word, symbols
from .history import History
from .rule import Rule
from .suffixes import Suffix, SuffixTable
from .vocabulary import BANNED, Vocabulary, ban_where

# A context is a sum of these: a word character comes before; the row must not complete the letters.
_MID_WORD, _MUST_NOT_COMPLETE = 1, 2
_CONTEXTS = range(4)
_CHARACTER = 3  # The most tokens that one more letter can take.


class BannedWords(Rule):
    """`spellings` are the bytes of each text token; `forced` the positions that cannot be chosen, below `limit`."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        spellings: tuple[bytes, ...],
        phrases: Iterable[str],
        limit: int,
        forced: Collection[int] = (),
    ) -> None:
        self._index = _index(vocabulary, spellings)
        self._applies, self._limit = vocabulary.tensor([True], torch.bool), vocabulary.tensor([limit])
        ahead = (range(position + 1, position + 1 + _CHARACTER) for position in range(limit + 1))
        near_forced = [any(position in forced or position >= limit for position in positions) for positions in ahead]
        self._near_forced = vocabulary.tensor([near_forced], torch.bool)
        forms = _all_forms(tuple(phrases))
        begun: dict[Suffix, dict[int, float]] = defaultdict(dict)
        # A token with no bytes could hide inside a word.
        whole = [{token for token, spelling in enumerate(spellings) if not spelling} for _ in _CONTEXTS]
        for form in forms:
            for suffix, token in self._after_a_beginning(form):
                begun[suffix][token] = BANNED
            for context, token in self._within_one_token(form):
                whole[context].add(token)
        unfinished = [
            (symbols(form.encode()), context)
            for form in forms
            if in_word(form[-1])
            for context in ([0] if in_word(form[0]) else [0, _MID_WORD])
        ]
        self._begun = SuffixTable(vocabulary, begun)
        self._unfinished = SuffixTable(vocabulary, {suffix: {} for suffix in unfinished})
        # Tokens that hold a whole phrase are banned whatever the text ends with, so they go by the context alone.
        self._whole = SuffixTable(vocabulary, {((0,), each): dict.fromkeys(whole[each], BANNED) for each in _CONTEXTS})

    def __call__(self, logits: Tensor, history: History) -> Tensor:
        index, depth, retracted = self._index, self._begun.depth, history.retracted
        read = index.read(history, max(depth, self._unfinished.depth) + _CHARACTER)
        applies = history.setting(self._applies)
        waiting = (read[:, 0] // -2).clamp_(min=0) * applies
        must_not_complete = history.setting(self._near_forced, history.lengths.minimum(history.setting(self._limit)))
        must_go_on = self._ends_on_a_word(history, read, waiting)
        if retracted is not None:
            must_not_complete |= history.lengths < retracted
            must_go_on &= history.lengths > retracted  # A word before that is the user's own prefix.
        contexts = (read[:, : depth + 1] & _MID_WORD).add_(must_not_complete[:, None], alpha=_MUST_NOT_COMPLETE)

        best = logits.amax(1)
        logits.scatter_add_(1, *self._begun.look_up(history, read[:, :depth], contexts[:, 1:]))
        logits.scatter_add_(1, *self._whole.look_up(history, torch.zeros_like(read[:, :1]), contexts[:, :1]))
        # Stray bytes vanish from the text and could hide inside a word, so only whole characters may be written.
        stray = ban_where(is_whole(read[:, :1]) & applies[:, None])
        logits.index_add_(1, index.trailing, index.not_letters_after[waiting * must_go_on] + stray)
        logits.add_(index.masks.index_select(0, torch.where(waiting > 0, 2, must_go_on)))
        if retracted is None:
            return logits
        gives_up = must_go_on & (logits.amax(1) < best)
        return logits.add_(ban_where(gives_up)[:, None])  # A row with nothing left ends.

    def _ends_on_a_word(self, history: History, read: Tensor, waiting: Tensor) -> Tensor:
        """Whether each row ends on a banned word, ignoring an unfinished character after it."""
        places = torch.arange(self._unfinished.depth + 1, device=read.device)
        settled = read.gather(1, places + self._index.waiting_sizes[waiting, None])
        return self._unfinished.find(history, settled[:, :-1], settled[:, 1:] & _MID_WORD).any(1)

    def _after_a_beginning(self, phrase: str) -> Iterator[tuple[Suffix, int]]:
        """The tokens to ban once the text ends with part of the phrase."""
        mid_word, needs_boundary = not in_word(phrase[0]), in_word(phrase[-1])
        for head, rest in _splits(phrase):
            if completions := self._index.completing(rest, needs_boundary):
                written = symbols(head)
                for token, surely in completions:
                    yield from (((written, context), token) for context in _contexts(mid_word, surely))

    def _within_one_token(self, phrase: str) -> Iterator[tuple[int, int]]:
        """The contexts in which a token that holds the whole phrase is banned."""
        mid_word = not in_word(phrase[0])
        for token, before, after in self._index.containing(phrase):
            surely = _completes(after, in_word(phrase[-1]))
            if surely is not None and (mid_word or not before or not in_word(before[-1])):
                yield from ((context, token) for context in _contexts(mid_word or bool(before), surely))


def ends_on_banned_word(text: str, phrases: tuple[str, ...]) -> bool:
    text = " " + fold(text)
    return any(
        text.endswith(form) and not (in_word(form[0]) and in_word(text[-len(form) - 1])) for form in _all_forms(phrases)
    )


class _Index:
    """A vocabulary's text tokens without case, to be searched."""

    def __init__(self, vocabulary: Vocabulary, spellings: tuple[bytes, ...]) -> None:
        self._texts = [fold(as_text(spelling)) for spelling in spellings]
        self._sorted = sorted(zip(self._texts, range(len(spellings)), strict=True))
        self._joined = "".join(self._texts)
        self._starts = list(accumulate(map(len, self._texts), initial=0))
        self.read = CharacterReader(vocabulary, spellings)
        trailing = [token for token, spelling in enumerate(spellings) if spelling and spelling[0] in TRAILING]
        self.trailing, self.waiting_sizes = vocabulary.tensor(trailing), vocabulary.tensor(list(map(len, WAITING)))
        # What is banned at any time, after a banned word, and after part of a character.
        others = (set(range(vocabulary.size)).difference(kept) for kept in (word_continuations(spellings), trailing))
        self.masks = torch.stack([vocabulary.ban(tokens) for tokens in ((), *others)])
        # Those of `trailing` that cannot make a word longer after each part of a character.
        verdict = cache(may_continue_word)
        letters = [
            [not part or verdict((part + spellings[token])[:_CHARACTER]) for token in trailing] for part in WAITING
        ]
        self.not_letters_after = ban_where(~vocabulary.tensor(letters, torch.bool))
        self.completing = lru_cache(maxsize=4096)(self._completing)

    def containing(self, phrase: str) -> Iterator[tuple[int, str, str]]:
        """Each token that holds the phrase, with its text before and after it."""
        at = -1
        while (at := self._joined.find(phrase, at + 1)) >= 0:
            token = bisect_right(self._starts, at) - 1
            text, offset = self._texts[token], at - self._starts[token]
            if offset + len(phrase) <= len(text):
                yield token, text[:offset], text[offset + len(phrase) :]

    def _completing(self, rest: str, needs_boundary: bool) -> list[tuple[int, bool]]:
        """Each token that may finish a phrase of which `rest` is missing, and whether it surely does."""
        first, stop = (bisect_left(self._sorted, (text, 0)) for text in (rest, rest + "\U0010ffff"))
        verdicts = ((token, _completes(text[len(rest) :], needs_boundary)) for text, token in self._sorted[first:stop])
        return [(token, surely) for token, surely in verdicts if surely is not None]


_index = lru_cache(maxsize=4)(_Index)


@lru_cache(maxsize=4)
def word_continuations(spellings: tuple[bytes, ...]) -> list[int]:
    """The tokens that may make the word before them longer."""
    return [token for token, spelling in enumerate(spellings) if may_continue_word(spelling)]


def _completes(after: str, needs_boundary: bool) -> bool | None:
    """Is a phrase written when `after` follows it? False if the next token decides, None if the word is longer."""
    if needs_boundary and after and in_word(after[0]):
        return None
    return not needs_boundary or (bool(after) and not may_continue_word(after.encode(errors="surrogateescape")))


@cache
def _contexts(mid_word: bool, surely: bool) -> list[int]:
    return [
        before + room
        for before in ([0, _MID_WORD] if mid_word else [0])
        for room in ([0, _MUST_NOT_COMPLETE] if surely else [_MUST_NOT_COMPLETE])
    ]


@lru_cache(maxsize=16)
def _all_forms(phrases: tuple[str, ...]) -> set[str]:
    return {form for phrase in phrases for form in _forms(phrase)}


def _forms(phrase: str) -> set[str]:
    """The folded spellings of a phrase: those of ß, İ and the apostrophe differ by more than folding covers."""
    phrase = " ".join(unicodedata.normalize("NFC", phrase).replace("’", "'").replace("İ", "i").split())
    forms = {phrase, phrase.upper(), phrase.replace("'", "’"), "İ" + phrase[1:] if phrase[:1] == "i" else phrase}
    return {fold(form) for form in forms if form}


def _splits(phrase: str) -> Iterator[tuple[bytes, str]]:
    """Every place inside a phrase where a token can end: the bytes before it, and the folded text after it."""
    for place, character in enumerate(phrase):
        head = phrase[:place].encode()
        if head:
            yield head, phrase[place:]
        # Part of a character cannot be folded, so each of its cases is listed.
        for case in {character, character.upper(), character.upper().lower(), "ς" if character == "σ" else character}:
            data = case.encode() if fold(case) == character else b""
            yield from ((head + data[:cut], as_text(data[cut:]) + phrase[place + 1 :]) for cut in range(1, len(data)))
