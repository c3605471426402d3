"""Every setting of a transcriber and every option of a request, declared once."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, Literal

from .declared import checked, option
from .errors import OptionError
from .text.languages import language_code

MAX_TEXT = 100_000
MAX_PHRASES = 10_000
MAX_TOKENS = 100_000


@dataclass(frozen=True)
class Settings:
    """What is fixed when a model is loaded."""

    __pydantic_config__ = {"allow_inf_nan": False}  # noqa: RUF012

    model: str = option(
        "auto", "A size such as small or turbo, a hub id or a folder; auto is turbo on CUDA, else small"
    )
    device: str = option("auto", "cpu, cuda, cuda:N or mps; auto is CUDA when there is one")
    precision: Literal["auto", "float32", "float16", "bfloat16", "int8"] = option(
        "auto", "Number format; auto is the fastest accurate one on the device"
    )
    threads: int | None = option(None, "CPU cores to use; all by default", ge=1, le=1024)
    batch_size: int | None = option(None, "Windows in work at once; by default it suits the device", ge=1, le=1024)


@dataclass(frozen=True)
class Options:
    """What can differ from one request to the next. Build it with `Options.parse`."""

    __pydantic_config__ = {"allow_inf_nan": False}  # noqa: RUF012

    # What to write
    language: tuple[str, ...] = option((), "The spoken language as a code or name, or a shortlist; detected if unset")
    multilingual: bool = option(False, "Detect the language of each passage, for recordings that switch")
    task: Literal["transcribe", "translate"] = option("transcribe", "Write what is said, or translate it into English")
    word_timestamps: bool = option(False, "Give each word its times and probability")
    without_timestamps: bool = option(False, "Decode without timestamp tokens, which gives one segment per window")

    # What to listen to
    start: float = option(0.0, "Begin at this second of the recording", ge=0)
    end: float | None = option(None, "Stop at this second of the recording", gt=0)
    track: int | None = option(None, "Audio track to read, counted from 0; the file's default track if unset", ge=0)
    split_channels: bool = option(False, "Transcribe each channel on its own and name it as the speaker")
    sample_rate: int | None = option(None, "Samples a second of an array or tensor; 16,000 if unset", ge=1)
    vad: bool = option(
        True, "Find speech first: cut windows in pauses, skip silence and check that no speech is left out"
    )
    fold_padding: bool = option(True, "Spend less on the padding of windows well under 30 s")

    # Steering with text
    initial_prompt: str | None = option(
        None, "Text that sets style and spelling, for every window", max_length=MAX_TEXT
    )
    prefix: str | None = option(None, "Text that the transcript must begin with", max_length=MAX_TEXT)
    condition_on_previous_text: bool = option(
        False, "Show each window the text before it; a file's windows run in turn"
    )
    hotwords: tuple[str, ...] = option((), "Names and terms to favour", max_length=MAX_PHRASES)
    hotword_boost: float = option(1.0, "How strongly to favour hotwords, as a multiple of the usual", gt=0, le=10)
    banned_words: tuple[str, ...] = option((), "Words and phrases never to write", max_length=MAX_PHRASES)

    # Search
    beam_size: int = option(1, "Beams to search at temperature 0; 1 is greedy", ge=1, le=32)
    patience: float = option(1.0, "Search until beam_size times this many hypotheses have ended", gt=0, le=8)
    length_penalty: float | None = option(
        None, "Exponent of the length penalty in ranking; per-token mean if unset", ge=0, le=1
    )
    best_of: int = option(1, "Samples to draw at temperatures above 0", ge=1, le=32)
    temperature: tuple[float, ...] = option(
        (0.0, 0.2, 0.4, 0.6, 0.8, 1.0), "One temperature, or the ladder that retries climb", min_length=1, max_length=20
    )
    top_k: int | None = option(None, "Sample from only this many of the likeliest tokens", ge=1)
    top_p: float | None = option(None, "Sample from only the likeliest tokens that sum to this probability", gt=0, le=1)
    seed: int = option(0, "Seed for sampling", ge=0, lt=2**63)
    n_best: int = option(0, "Report this many of each window's best hypotheses", ge=0, le=32)
    top_logprobs: int = option(0, "Report this many of the likeliest tokens at each step", ge=0, le=32)

    # Checks
    compression_ratio_threshold: float | None = option(
        2.4, "Retry text that compresses better than this, as loops do", gt=0
    )
    logprob_threshold: float | None = option(-1.0, "Retry text whose mean log probability is below this", le=0)
    no_speech_threshold: float | None = option(
        0.6, "Drop badly scored text when the model's probability of no speech is above this", ge=0, le=1
    )

    # Steering with tokens
    max_initial_timestamp: float | None = option(
        1.0, "Latest start of a window's first segment, in seconds", ge=0, le=30
    )
    min_new_tokens: int = option(0, "Fewest tokens per window before it may end", ge=0)
    max_new_tokens: int | None = option(None, "Most tokens per window; half the decoder's context if unset", ge=1)
    repetition_penalty: float = option(1.0, "Above 1, makes text tokens already written less likely", ge=0.01, le=100)
    presence_penalty: float = option(0.0, "Subtracted from the logits of text tokens already written", ge=-100, le=100)
    no_repeat_ngram_size: int = option(0, "Never repeat a run of this many text tokens in a window", ge=0, le=64)
    suppress_tokens: tuple[int, ...] | None = option(
        None,
        "Token ids never to write; the checkpoint's list if unset, which -1 also stands for",
        max_length=MAX_TOKENS,
    )
    begin_suppress_tokens: tuple[int, ...] | None = option(
        None, "Token ids that cannot come first; a blank and end-of-text if unset", max_length=MAX_TOKENS
    )
    suppress_sequences: tuple[tuple[int, ...], ...] = option(
        (), "Runs of token ids never to complete", max_length=MAX_PHRASES
    )
    allowed_tokens: tuple[int, ...] | None = option(None, "The only text token ids to write", max_length=MAX_TOKENS)
    first_allowed_tokens: tuple[int, ...] | None = option(
        None, "The only token ids that can come first in a window", max_length=MAX_TOKENS
    )
    forced_tokens: tuple[tuple[int, int], ...] = option((), "Token id to force at each position of a window, from 0")
    token_bias: tuple[tuple[int, float], ...] = option(
        (), "Amount to add to each token id's logit", max_length=MAX_TOKENS
    )
    processors: tuple[Callable[..., Any], ...] = option((), "Your own logits processors")

    @classmethod
    def parse(cls, **given: Any) -> "Options":
        """Check a user's options. A lone value stands for a list of one, and a mapping for its pairs."""
        given = {name: value for name, value in given.items() if value is not None or name not in _UNSET_BY_NONE}
        for name in given.keys() & _LISTS:
            if isinstance(given[name], dict):
                given[name] = tuple(given[name].items())
            elif isinstance(given[name], str | int | float) or callable(given[name]):
                given[name] = (given[name],)
        return checked(cls, given)

    def __post_init__(self) -> None:
        object.__setattr__(self, "language", tuple(dict.fromkeys(map(language_code, self.language))))
        if not all(0 <= temperature <= 100 for temperature in self.temperature):
            raise OptionError(f"temperature must lie between 0 and 100, not {self.temperature}")
        if self.end is not None and self.end <= self.start:
            raise OptionError(f"end ({self.end:g} s) must come after start ({self.start:g} s)")
        for name, unusable, needs in self._dependencies():
            if unusable and getattr(self, name) != getattr(Options, name):
                raise OptionError(f"{name} needs {needs}")

    def _dependencies(self) -> list[tuple[str, bool, str]]:
        """Options that would be ignored without another one."""
        never_samples, one_row = max(self.temperature) == 0, self.rows == 1
        return [
            ("beam_size", min(self.temperature) > 0, "temperature 0: beams do not sample"),
            ("patience", self.beam_size == 1, "a beam_size above 1"),
            ("length_penalty", one_row, "a beam_size or best_of above 1"),
            ("n_best", self.n_best > self.rows, "a beam_size or best_of at least as large"),
            ("best_of", never_samples, "a temperature above 0"),
            ("top_k", never_samples, "a temperature above 0"),
            ("top_p", never_samples, "a temperature above 0"),
            ("hotword_boost", not self.hotwords, "hotwords"),
            ("multilingual", len(self.language) == 1, "no language, or a shortlist of several"),
        ]

    @property
    def rows(self) -> int:
        """Hypotheses that each window decodes side by side."""
        return max(self.beam_size, self.best_of)

    def changed(self) -> dict[str, Any]:
        """The options that differ from their defaults, as stored with a transcript; code is not stored."""
        stored = (declared for declared in fields(self) if declared.name != "processors")
        return {each.name: getattr(self, each.name) for each in stored if getattr(self, each.name) != each.default}


_LISTS = {declared.name for declared in fields(Options) if str(declared.type).startswith("tuple")}
# Other Whisper tools spell "not set" as None; only for these options does None mean something else.
_UNSET_BY_NONE = {declared.name for declared in fields(Options) if "None" not in str(declared.type)}
