"""Fast, careful Whisper transcription. Names load on first use, so importing this does not import torch."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .errors import AudioError, ModelError, OptionError, OutputError, WhisperAppError

if TYPE_CHECKING:
    from .options import Options
    from .text.tokenizer import Tokenizer
    from .transcriber import Transcriber, transcribe
    from .transcript import Segment, Transcript, Word

__version__ = "0.2.0"
__all__ = [
    "AudioError",
    "ModelError",
    "OptionError",
    "Options",
    "OutputError",
    "Segment",
    "Tokenizer",
    "Transcriber",
    "Transcript",
    "WhisperAppError",
    "Word",
    "transcribe",
]

_HOMES = {
    "Options": "options",
    "Segment": "transcript",
    "Tokenizer": "text.tokenizer",
    "Transcriber": "transcriber",
    "Transcript": "transcript",
    "Word": "transcript",
    "transcribe": "transcriber",
}

# In a checkout, models/ and processors/ lie beside this package; a wheel has them inside it.
_here = Path(__file__).parent
if not (_here / "models").is_dir():
    __path__.append(str(_here.parent))


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
