"""Flags that only the command line has, and openai-whisper's flags in our terms."""

import math
import os
from dataclasses import dataclass
from typing import Any

from ..declared import option
from ..errors import OptionError


@dataclass(frozen=True)
class Files:
    hotwords_file: str | None = option(None, "File of hotwords, one word or phrase on each line")
    banned_words_file: str | None = option(None, "File of banned words, one word or phrase on each line")
    encoding: str | None = option(None, "Encoding of scripts and word lists that are not Unicode, such as cp1252")


@dataclass(frozen=True)
class Messages:
    quiet: bool = option(False, "Print only errors")
    verbose: bool = option(False, "Print each file's segments when it is done")


@dataclass(frozen=True)
class Cluster:
    ray: str | None = option(None, "Run on the Ray cluster at this address, or on a local one if none follows")
    workers: int | None = option(None, "Ray workers; one for each GPU, or else each machine, if unset", ge=1, le=4096)

    def __post_init__(self) -> None:
        if self.workers and not self.ray:
            raise OptionError("workers needs --ray; without it, one process already uses every core")


@dataclass(frozen=True)
class Habits:
    __pydantic_config__ = {"allow_inf_nan": False}  # noqa: RUF012

    fp16: bool = option(True, "False is --precision float32")
    temperature_increment_on_fallback: float | None = option(
        None, "Retry from --temperature up to 1 in steps of this size", ge=0.06
    )
    clip_timestamps: tuple[float, ...] = option((), "START or START,END: the same as --start and --end", max_length=2)
    carry_initial_prompt: bool = option(True, "The prompt always applies to every window")
    model_dir: str | None = option(None, "Folder for downloaded models; Hugging Face's cache if unset")

    def apply(self, given: dict[str, Any], typed: set[str]) -> None:
        """Rewrite the values in `given`. `typed` names the fields of this class that the user gave."""
        if not self.carry_initial_prompt:
            raise OptionError("the initial prompt applies to every window; --prefix steers only the first")
        if given.get("threads") == "0":
            del given["threads"]
        if not self.fp16:
            given.setdefault("precision", "float32")
        if self.model_dir:
            os.environ["HF_HUB_CACHE"] = os.path.abspath(self.model_dir)
        given.update(zip(("start", "end"), self.clip_timestamps, strict=False))
        self._ladder(given, "temperature_increment_on_fallback" in typed)

    def _ladder(self, given: dict[str, Any], has_step: bool) -> None:
        """There, a temperature is where retries start, so `--temperature 0 --best_of 5` does sample."""
        try:
            (first,) = map(float, given.get("temperature", [0]))
        except (TypeError, ValueError):
            if has_step:
                raise OptionError("temperature_increment_on_fallback needs a single --temperature") from None
            return
        step = self.temperature_increment_on_fallback if has_step else 0.2 if given.get("best_of") else None
        if step and 0 <= first <= 1:
            given["temperature"] = [
                round(first + step * rung, 6) for rung in range(math.floor((1 - first) / step + 1e-6) + 1)
            ]
        elif has_step:
            given["temperature"] = [first]
