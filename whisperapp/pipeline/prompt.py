"""The text that the decoder sees before a window's own, within one token budget."""

from collections.abc import Sequence

from ..errors import OptionError
from ..models.checkpoint import Dimensions
from ..options import Options
from ..text.tokenizer import Tokenizer

# Start, language, task, no-timestamps and end-of-text.
_CONTROL_TOKENS = 5


def token_limit(options: Options, dimensions: Dimensions) -> int:
    """The most tokens that a window may generate before end-of-text."""
    limit, most = options.max_new_tokens or dimensions.context // 2, dimensions.context - _CONTROL_TOKENS
    if limit > most:
        raise OptionError(f"max_new_tokens can be at most {most} with this model, not {limit}")
    return limit


class Prompter:
    """Hotwords, the initial prompt and earlier text share what the generated tokens leave of the context."""

    def __init__(self, options: Options, tokenizer: Tokenizer, dimensions: Dimensions) -> None:
        self.limit = limit = token_limit(options, dimensions)
        self._tokenizer = tokenizer
        # Whisper was trained with at most half its context as a prompt. One token marks the prompt's start.
        self._room = max(min(dimensions.context // 2, dimensions.context - _CONTROL_TOKENS - limit) - 1, 0)
        self._initial = self._encode(options.initial_prompt)
        self._hotwords = self._listed(options.hotwords)
        self.prefix = self._encode(options.prefix)
        if not self._room and (self._initial or options.condition_on_previous_text):
            raise OptionError(f"max_new_tokens={limit} leaves no room for a prompt or for previous text")
        if self.prefix and len(self.prefix) + (not options.without_timestamps) > limit:
            raise OptionError(f"prefix is {len(self.prefix)} tokens long, too many for a window of {limit}")

    def before(self, previous: Sequence[int] = ()) -> list[int]:
        """What goes before <|startoftranscript|>. A text that is too long keeps its end, and at least half the room."""
        room = self._room - len(self._hotwords)
        previous = [token for token in previous if token < self._tokenizer.end_of_text]
        initial = self._end_of(self._initial, max(room - len(previous), room // 2))
        prompt = self._hotwords + initial + self._end_of(previous, room - len(initial))
        return [self._tokenizer.start_of_previous, *prompt] if prompt else []

    def _listed(self, hotwords: Sequence[str]) -> list[int]:
        """A short list is shown whole. Part of a long one would cost time, and mostly name words that are not said."""
        words = list(dict.fromkeys(filter(None, map(str.strip, hotwords))))
        room = self._room // 3
        tokens = self._encode(", ".join(words) + ".") if 0 < len(words) <= room else []
        return tokens if len(tokens) <= room else []

    def _encode(self, text: str | None) -> list[int]:
        return self._tokenizer.encode(" " + text.strip()) if text and text.strip() else []

    def _end_of(self, tokens: list[int], count: int) -> list[int]:
        """The last `count` tokens, or fewer so as not to start inside a character."""
        start = max(len(tokens) - count, 0)
        while start < len(tokens) and b"\x80" <= self._tokenizer.token_bytes(tokens[start]) < b"\xc0":
            start += 1
        return tokens[start:]
