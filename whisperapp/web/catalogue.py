"""The models that an operator allows. A request's model is only ever looked up here, never opened or downloaded."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from functools import cache
from pathlib import Path

from ..errors import ModelError
from ..models.checkpoint import Checkpoint, CheckpointError
from ..models.sizes import SIZES
from ..options import Settings
from ..pipeline.request import can_translate
from ..text.tokenizer import Tokenizer
from ..transcriber import resolve_model
from .refusals import Refusal
from .settings import ServerSettings

OPENAI_NAME = "whisper-1"
# With their dated and diarizing variants, and those still to come.
_OPENAI_NAMES = re.compile(r"(openai/)?(whisper-1|gpt-[\w.-]*(transcribe|whisper)[\w.-]*)")
STANDARD = tuple(size for size, repository in SIZES.items() if repository.startswith("openai/"))


class Catalogue:
    def __init__(self, settings: ServerSettings) -> None:
        allowed = [resolve_model(model, settings.device) for model in settings.models] or list(STANDARD)
        default = resolve_model(settings.model, settings.device)
        if settings.model == "auto" and default not in allowed:
            default = allowed[0]
        self._settings = settings
        self._usual_translator = resolve_model("auto", settings.device, "translate")
        self.sources: dict[str, str] = {}  # Public name -> size, hub id or folder; the default comes first.
        for source in dict.fromkeys([default, *allowed]):
            self.sources[self._public_name(source)] = source
        self.default = next(iter(self.sources))

    def choose(self, asked: str, task: str) -> str:
        """The public name of the model that serves a request."""
        if asked in self.sources:
            return asked
        if asked == "auto" or _OPENAI_NAMES.fullmatch(asked):
            return self._translator() if task == "translate" else self.default
        hub_id = SIZES.get(asked.removeprefix("whisper-"), asked)
        for name in self.sources:
            if SIZES.get(self.sources[name], name) == hub_id:
                return name
        message = f"this server has no model {asked!r:.60}: choose from {', '.join([OPENAI_NAME, *self.sources])}"
        raise Refusal(404, message, "model_not_found", "model")

    def tokenizer(self, name: str) -> Tokenizer:
        """Without loading the model."""
        return _tokenizer(settings_for(self.sources[self.choose(name, "transcribe")], self._settings))

    def _translator(self) -> str:
        """The default, its multilingual twin, or another that can translate; with none, the default says why not."""
        wishes = [self.default, self.default.removesuffix(".en"), self._usual_translator, *self.sources]
        allowed = (name for name in wishes if name in self.sources)
        return next(
            (name for name in allowed if _translates(settings_for(self.sources[name], self._settings))), self.default
        )

    def _public_name(self, source: str) -> str:
        """Users see the name of a folder or file, and not where it lies."""
        path = Path(source).expanduser()
        name = path.resolve().name if source not in SIZES and path.exists() else source
        return f"{name}-{len(self.sources) + 1}" if name in self.sources else name


def settings_for(source: str, server: ServerSettings) -> Settings:
    """How one of the server's models is loaded. A revision belongs to the default model alone."""
    shared = {each.name: getattr(server, each.name) for each in fields(Settings)}
    is_default = source == resolve_model(server.model, server.device)
    return replace(Settings(**shared), model=source, revision=server.revision if is_default else None)


@contextmanager
def opened_checkpoint(settings: Settings) -> Iterator[Checkpoint]:
    try:
        yield Checkpoint(settings.model, settings.revision)
    except CheckpointError as error:
        raise ModelError(str(error)) from error


@cache
def _translates(settings: Settings) -> bool:
    """A size's name tells, which spares a download; any other model is asked."""
    if settings.model in SIZES:
        return not any(mark in settings.model for mark in (".en", "turbo", "distil"))
    with opened_checkpoint(settings) as checkpoint:
        return can_translate(checkpoint, _tokenizer(settings))


@cache
def _tokenizer(settings: Settings) -> Tokenizer:
    with opened_checkpoint(settings) as checkpoint:
        return Tokenizer(checkpoint)
