"""Every setting of a transcriber and every option of a request, declared once."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, Literal

from .declared import checked, is_list, is_optional, option
from .errors import OptionError
from .text.languages import chinese_script, language_code

MAX_TEXT = 100_000
MAX_PHRASES = 10_000
MAX_TOKENS = 100_000
MAX_SPEAKERS = 100


@dataclass(frozen=True)
class Settings:
    """What is fixed when a model is loaded."""

    __pydantic_config__ = {"allow_inf_nan": False}  # noqa: RUF012

    model: str = option(
        "auto",
        "A size such as small or turbo, a hub id, a folder or a .pt file; auto is turbo on CUDA, else small",
        group="Model",
    )
    device: str = option("auto", "cpu, cuda, cuda:N or mps; auto is CUDA when there is one")
    precision: Literal["auto", "float32", "float16", "bfloat16", "int8", "float16-kv8", "float8", "float8-kv8"] = (
        option("auto", "Number format; auto is the fastest accurate one on the device. float8 and kv8 are for CUDA")
    )
    threads: int | None = option(None, "CPU cores to use; all by default", ge=1, le=1024)
    batch_size: int | None = option(None, "Windows in work at once; by default it suits the device", ge=1, le=1024)
    revision: str | None = option(None, "Branch, tag or commit of a model on the hub; main if unset", min_length=1)
    speaker_model: str | None = option(
        None,
        "Speaker network: an ONNX file, a folder, or OWNER/REPO/FILE.onnx on the hub; the default one if unset",
        min_length=1,
    )

    @staticmethod
    def belongs_elsewhere(name: str) -> str | None:
        if name in Options.__dataclass_fields__:
            return f"{name!r} is an option of one call, not a setting: give it to transcribe()"
        return None


@dataclass(frozen=True)
class Options:
    """What can differ from one request to the next. Build it with `Options.parse`."""

    __pydantic_config__ = {"allow_inf_nan": False}  # noqa: RUF012

    language: tuple[str, ...] = option(
        (), "The spoken language as a code or name, or a shortlist; detected if unset", group="What to write"
    )
    multilingual: bool = option(
        False,
        "Expect changes of language, and look for short passages too; longer ones are found without it",
        label="Several languages",
    )
    task: Literal["transcribe", "translate"] = option("transcribe", "Write what is said, or translate it into English")
    chinese_script: Literal["Hans", "Hant"] | None = option(
        None, "Write Chinese in simplified (Hans) or traditional (Hant) characters; a language such as zh-TW sets it"
    )
    word_timestamps: bool = option(False, "Give each word its times and probability", label="Word times")
    without_timestamps: bool = option(
        False, "Decode without timestamp tokens, which gives one segment per window", label="No timestamp tokens"
    )
    shot_changes: bool = option(False, "Find the video's cuts, and snap cues to them", label="Snap to shot changes")

    speakers: Literal["auto"] | int | tuple[int, int] | None = option(
        None,
        "Tell speakers apart by their voices: auto, their number, or a range from the least to the most",
        group="Speakers",
    )
    speaker_names: tuple[str, ...] = option(
        (), "Names in the order of first speech; without speakers, they also give the number", max_length=MAX_SPEAKERS
    )
    split_channels: bool = option(
        False, "Transcribe each channel on its own and name it as the speaker", label="One speaker on each channel"
    )

    start: float = option(0.0, "Begin at this second of the recording", ge=0, group="What to listen to")
    end: float | None = option(None, "Stop at this second of the recording", gt=0)
    track: int | None = option(
        None, "Audio track to read, counted from 0; the main one in the language if unset", ge=0, label="Audio track"
    )
    sample_rate: int | None = option(
        None, "Samples a second of an array or tensor; 16,000 if unset", ge=1, python_only=True
    )
    vad: bool = option(
        True,
        "Find speech first: cut windows in pauses, skip silence and check that no speech is left out",
        label="Voice detection",
    )
    fold_padding: bool = option(True, "Spend less on padding and, where it does no harm, on steady sound")

    initial_prompt: str | None = option(
        None,
        "Text that sets style and spelling, for every window",
        max_length=MAX_TEXT,
        group="Steering with text",
        label="Prompt",
    )
    prefix: str | None = option(
        None, "Text that the transcript must begin with", max_length=MAX_TEXT, label="Opening words"
    )
    condition_on_previous_text: bool = option(
        False, "Show each window the text before it; a file's windows run in turn", label="Use earlier text as context"
    )
    hotwords: tuple[str, ...] = option((), "Names and terms to favour", max_length=MAX_PHRASES)
    hotword_boost: float = option(
        1.0, "How strongly to favour hotwords, as a multiple of the usual", gt=0, le=10, label="Hotword strength"
    )
    banned_words: tuple[str, ...] = option((), "Words and phrases never to write", max_length=MAX_PHRASES)

    beam_size: int | None = option(
        None,
        "Beams to search at temperature 0; 1 is greedy. Unset, it is 2, but 1 in the reference computation and with "
        "processors or top_logprobs",
        ge=1,
        le=32,
        group="Search",
        label="Beams",
    )
    patience: float = option(1.0, "Search until beam_size times this many hypotheses have ended", gt=0, le=8)
    length_penalty: float | None = option(
        None, "Exponent of the length penalty in ranking; per-token mean if unset", ge=0, le=1
    )
    best_of: int = option(1, "Samples to draw at temperatures above 0", ge=1, le=32, label="Samples")
    temperature: tuple[float, ...] = option(
        (0.0, 0.2, 0.4, 0.6, 0.8, 1.0),
        "One temperature, or a list for retries to take in turn",
        min_length=1,
        max_length=20,
    )
    top_k: int | None = option(None, "Sample from only this many of the likeliest tokens", ge=1, label="Top-k")
    top_p: float | None = option(
        None, "Sample from only the likeliest tokens that sum to this probability", gt=0, le=1, label="Top-p"
    )
    seed: int = option(0, "Seed for sampling", ge=0, lt=2**63)
    n_best: int = option(
        0, "Report this many of each window's best hypotheses", ge=0, le=32, label="Hypotheses to report"
    )
    top_logprobs: int = option(
        0, "Report this many of the likeliest tokens at each step", ge=0, le=32, label="Likeliest tokens to report"
    )

    compression_ratio_threshold: float | None = option(
        2.4, "Retry text that compresses better than this, as loops do", gt=0, group="Checks"
    )
    logprob_threshold: float | None = option(
        -1.0, "Retry text whose mean log probability is below this", le=0, label="Log probability threshold"
    )
    no_speech_threshold: float | None = option(
        0.6,
        "Drop badly scored text when the model's probability of no speech is above this",
        ge=0,
        le=1,
        label="No-speech threshold",
    )

    max_initial_timestamp: float | None = option(
        1.0,
        "Latest start of a window's first segment, in seconds",
        ge=0,
        le=30,
        group="Steering with tokens",
        label="Latest first timestamp",
    )
    min_new_tokens: int = option(0, "Fewest tokens per window before it may end", ge=0, label="Fewest tokens")
    max_new_tokens: int | None = option(
        None, "Most tokens per window; half the decoder's context if unset", ge=1, label="Most tokens"
    )
    repetition_penalty: float = option(1.0, "Above 1, makes text tokens already written less likely", ge=0.01, le=100)
    presence_penalty: float = option(0.0, "Subtracted from the logits of text tokens already written", ge=-100, le=100)
    no_repeat_ngram_size: int = option(
        0, "Never repeat a run of this many text tokens in a window", ge=0, le=64, label="No-repeat n-gram size"
    )
    suppress_tokens: tuple[int, ...] | None = option(
        None,
        "Token ids never to write; the checkpoint's list if unset, which -1 also stands for",
        max_length=MAX_TOKENS,
        label="Suppressed tokens",
    )
    begin_suppress_tokens: tuple[int, ...] | None = option(
        None,
        "Token ids that cannot come first; a blank and end-of-text if unset",
        max_length=MAX_TOKENS,
        label="Tokens suppressed at the start",
    )
    suppress_sequences: tuple[tuple[int, ...], ...] = option(
        (), "Runs of token ids never to complete", max_length=MAX_PHRASES, label="Suppressed sequences"
    )
    allowed_tokens: tuple[int, ...] | None = option(None, "The only text token ids to write", max_length=MAX_TOKENS)
    first_allowed_tokens: tuple[int, ...] | None = option(
        None,
        "The only token ids that can come first in a window",
        max_length=MAX_TOKENS,
        label="Tokens allowed at the start",
    )
    forced_tokens: tuple[tuple[int, int], ...] = option((), "Token id to force at each position of a window, from 0")
    token_bias: tuple[tuple[int, float], ...] = option(
        (), "Amount to add to each token id's logit", max_length=MAX_TOKENS
    )
    processors: tuple[Callable[..., Any], ...] = option((), "Your own logits processors", python_only=True)

    @classmethod
    def parse(cls, **given: Any) -> Options:
        """Check a user's options. A lone value stands for a list of one, and a mapping for its pairs."""
        given = {name: value for name, value in given.items() if value is not None or name not in _UNSET_BY_NONE}
        for name in given.keys() & _LISTS:
            if isinstance(given[name], dict):
                given[name] = tuple(given[name].items())
            elif isinstance(given[name], str | int | float) or callable(given[name]):
                given[name] = (given[name],)
        if isinstance(given.get("speakers"), bool):  # As a number, True would mean one speaker.
            given["speakers"] = "auto" if given["speakers"] else None
        return checked(cls, given)

    @staticmethod
    def belongs_elsewhere(name: str) -> str | None:
        if name in Settings.__dataclass_fields__:
            return f"{name!r} is a setting of the model, not an option of one call: give it to Transcriber()"
        return None

    def __post_init__(self) -> None:
        self._take_chinese_script()
        self._check_speakers()
        object.__setattr__(self, "language", tuple(dict.fromkeys(map(language_code, self.language))))
        if not all(0 <= temperature <= 100 for temperature in self.temperature):
            raise OptionError(f"temperature must lie between 0 and 100, not {self.temperature}")
        if self.end is not None and self.end <= self.start:
            raise OptionError(f"end ({self.end:g} s) must come after start ({self.start:g} s)")
        for name, unusable, needs in self._dependencies():
            if unusable and getattr(self, name) != getattr(Options, name):
                raise OptionError(f"{name} needs {needs}")

    def _take_chinese_script(self) -> None:
        named = {self.chinese_script, *map(chinese_script, self.language)} - {None}
        if len(named) > 1:
            raise OptionError("both simplified and traditional Chinese are asked for: choose one")
        if named and self.task == "transcribe":
            object.__setattr__(self, "chinese_script", named.pop())

    def _check_speakers(self) -> None:
        names = tuple(name.strip() for name in self.speaker_names)
        if not all(names) or len(set(names)) < len(names):
            raise OptionError("speaker_names must differ from one another, and none may be blank")
        if self.split_channels and (names or self.speakers is not None):
            name = "speaker_names" if names else "speakers"
            raise OptionError(f"{name} is for voices that share a channel: leave out split_channels")
        object.__setattr__(self, "speaker_names", names)
        if names and self.speakers is None:
            object.__setattr__(self, "speakers", len(names))
        least, most = self.speaker_range
        if not 1 <= least <= most <= MAX_SPEAKERS:
            raise OptionError(f"speakers must lie between 1 and {MAX_SPEAKERS}, the least first, not {self.speakers}")
        if len(names) > most:
            raise OptionError(f"speaker_names has {len(names)} names, but speakers allows only {most}")

    def _dependencies(self) -> list[tuple[str, bool, str]]:
        """Options that would be ignored without another one."""
        beams = self.beam_size or 1  # Only those that were asked for.
        never_samples, rows = max(self.temperature) == 0, max(beams, self.best_of)
        writes_chinese = self.task == "transcribe" and (not self.language or bool({"zh", "yue"} & set(self.language)))
        limits_first_timestamp = self.max_initial_timestamp is not None
        return [
            ("beam_size", beams > 1 and min(self.temperature) > 0, "temperature 0: beams do not sample"),
            ("patience", beams == 1, "a beam_size above 1"),
            ("length_penalty", rows == 1, "a beam_size or best_of above 1"),
            ("n_best", self.n_best > rows, "a beam_size or best_of at least as large"),
            ("best_of", never_samples, "a temperature above 0"),
            ("top_k", never_samples, "a temperature above 0"),
            ("top_p", never_samples, "a temperature above 0"),
            ("hotword_boost", not self.hotwords, "hotwords"),
            ("multilingual", len(self.language) == 1, "no language, or a shortlist of several"),
            ("chinese_script", not writes_chinese, "Chinese among the languages, and no translation"),
            ("max_initial_timestamp", self.without_timestamps and limits_first_timestamp, "timestamp tokens"),
        ]

    @property
    def is_guarded(self) -> bool:
        """False for the reference computation, which takes the model's first answer as it comes."""
        return self.vad or len(self.temperature) > 1

    @property
    def beams(self) -> int:
        return self.beam_size or (2 if self.is_guarded and not (self.processors or self.top_logprobs) else 1)

    @property
    def speaker_range(self) -> tuple[int, int]:
        """The least and the most speakers that may be found."""
        if isinstance(self.speakers, tuple):
            return self.speakers
        return (self.speakers, self.speakers) if isinstance(self.speakers, int) else (1, MAX_SPEAKERS)

    def changed(self) -> dict[str, Any]:
        """The options that differ from their defaults, as stored with a transcript; code is not stored."""
        stored = (declared for declared in fields(self) if declared.name != "processors")
        return {each.name: getattr(self, each.name) for each in stored if getattr(self, each.name) != each.default}


_LISTS = {declared.name for declared in fields(Options) if is_list(declared)}
# Other Whisper tools spell "not set" as None; only for these options does None mean something else.
_UNSET_BY_NONE = {declared.name for declared in fields(Options) if not is_optional(declared)}
