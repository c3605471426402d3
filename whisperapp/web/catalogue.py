"""The models that an operator allows. A request's model is only ever looked up here, never opened or downloaded."""

from functools import cache
from pathlib import Path

from ..decoding.request import can_translate
from ..errors import ModelError
from ..models.checkpoint import Checkpoint, CheckpointError
from ..models.sizes import SIZES
from ..text.tokenizer import Tokenizer
from ..transcriber import resolve_model
from .refusals import Refusal
from .settings import ServerSettings

OPENAI_NAME = "whisper-1"
STANDARD = tuple(size for size, repository in SIZES.items() if repository.startswith("openai/"))


class Catalogue:
    def __init__(self, settings: ServerSettings) -> None:
        allowed = [resolve_model(model, settings.device) for model in settings.models] or list(STANDARD)
        default = resolve_model(settings.model, settings.device)
        if settings.model == "auto" and default not in allowed:
            default = allowed[0]
        self._usual_translator = resolve_model("auto", settings.device, "translate")
        self.sources: dict[str, str] = {}  # Public name -> size, hub id or folder; the default comes first.
        for source in dict.fromkeys([default, *allowed]):
            self.sources[self._public_name(source)] = source
        self.default = next(iter(self.sources))

    def choose(self, asked: str, task: str) -> str:
        """The public name of the model that serves a request."""
        if asked in (OPENAI_NAME, "auto"):
            return self._translator() if task == "translate" else self.default
        if asked not in self.sources:
            message = f"this server has no model {asked!r:.60}: choose from {', '.join([OPENAI_NAME, *self.sources])}"
            raise Refusal(404, message, "model_not_found", "model")
        return asked

    def _translator(self) -> str:
        """The default, its multilingual twin, or another that can translate; with none, the default says why not."""
        wishes = [self.default, self.default.removesuffix(".en"), self._usual_translator, *self.sources]
        return next((name for name in wishes if name in self.sources and _translates(self.sources[name])), self.default)

    def _public_name(self, source: str) -> str:
        """Users see a folder's name, and not where it lies."""
        folder = Path(source).expanduser()
        name = folder.resolve().name if source not in SIZES and folder.is_dir() else source
        return f"{name}-{len(self.sources) + 1}" if name in self.sources else name


@cache
def _translates(source: str) -> bool:
    """A size's name tells, which spares a download; any other model is asked."""
    if source in SIZES:
        return not any(mark in source for mark in (".en", "turbo", "distil"))
    try:
        checkpoint = Checkpoint(source)
    except CheckpointError as error:
        raise ModelError(str(error)) from error
    return can_translate(checkpoint, Tokenizer(checkpoint))
