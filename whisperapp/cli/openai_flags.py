"""openai-whisper's flags, in our terms."""

import math
import os
from dataclasses import dataclass
from typing import Any

from ..declared import option
from ..errors import OptionError


@dataclass(frozen=True)
class OpenAIFlags:
    __pydantic_config__ = {"allow_inf_nan": False}  # noqa: RUF012

    fp16: bool = option(True, "False is --precision float32", group="openai-whisper's flags")
    temperature_increment_on_fallback: float | None = option(
        None, "Retry from --temperature up to 1 in steps of this size", ge=0.06
    )
    clip_timestamps: tuple[float, ...] = option((), "START or START,END: the same as --start and --end", max_length=2)
    carry_initial_prompt: bool = option(True, "The prompt always applies to every window")
    model_dir: str | None = option(None, "Folder of models: a MODEL.pt in it is used, and downloads go there")

    def apply(self, given: dict[str, Any]) -> None:
        """Rewrite the typed values in `given`."""
        if not self.carry_initial_prompt:
            raise OptionError("the initial prompt applies to every window; --prefix steers only the first")
        if given.get("threads") == 0:
            del given["threads"]
        if not self.fp16 and given.setdefault("precision", "float32") in ("float16", "bfloat16"):
            raise OptionError(f"--fp16 False contradicts --precision {given['precision']}")
        if self.model_dir:
            os.environ["HF_HUB_CACHE"] = os.path.abspath(self.model_dir)
            if os.path.isfile(stored := os.path.join(self.model_dir, f"{given.get('model')}.pt")):
                given["model"] = stored
        if self.clip_timestamps and given.keys() & {"start", "end"}:
            raise OptionError("give either --clip-timestamps or --start and --end")
        given.update(zip(("start", "end"), self.clip_timestamps, strict=False))
        self._set_temperatures(given)

    def _set_temperatures(self, given: dict[str, Any]) -> None:
        """In openai-whisper a temperature is where retries start, so `--temperature 0 --best_of 5` does sample."""
        has_step = "temperature_increment_on_fallback" in given
        first, *others = given.get("temperature", [0])
        if others:
            if has_step:
                raise OptionError("temperature_increment_on_fallback needs a single --temperature")
            return
        step = self.temperature_increment_on_fallback if has_step else 0.2 if "best_of" in given else None
        if step and 0 <= first <= 1:
            given["temperature"] = [
                round(first + step * count, 6) for count in range(math.floor((1 - first) / step + 1e-6) + 1)
            ]
        elif has_step:
            given["temperature"] = [first]
