"""A call's options, checked against the model and turned into what decoding needs."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import torch

from ..errors import OptionError
from ..models.checkpoint import Checkpoint
from ..options import Options
from ..processors.chain import Chain
from ..text.tokenizer import Tokenizer
from .prompt import Prompter
from .steering import build_chain

if TYPE_CHECKING:
    from ..speakers.model import SpeakerModel


@dataclass(frozen=True, eq=False)
class Request:
    options: Options
    tokenizer: Tokenizer
    prompter: Prompter
    chain: Chain
    languages: tuple[str, ...]  # Those that the speech may be in.
    speaker_model: "SpeakerModel | None" = None  # If speakers are to be told apart.

    @classmethod
    def prepare(cls, options: Options, tokenizer: Tokenizer, checkpoint: Checkpoint, device: torch.device) -> "Request":
        known = tuple(tokenizer.languages) or ("en",)
        _check_languages(options, checkpoint.name, known)
        if options.task == "translate" and not can_translate(checkpoint, tokenizer):
            raise OptionError(f"model {checkpoint.name!r} cannot translate: use small, medium or large-v3")
        chain = build_chain(options, tokenizer, checkpoint, device)
        prompter = Prompter(options, tokenizer, checkpoint.dimensions)
        return cls(options, tokenizer, prompter, chain, options.language or known)

    @property
    def needs_words(self) -> bool:
        return self.options.word_timestamps or self.speaker_model is not None

    @property
    def is_guarded(self) -> bool:
        """False for the reference computation, which takes the model's first answer as it comes."""
        return self.options.vad or len(self.options.temperature) > 1

    def shortlisted(self, probabilities: np.ndarray) -> np.ndarray:
        """Probabilities over the model's languages -> probabilities over ours."""
        if len(self.languages) == 1:
            return np.ones(1)
        by_code = dict(zip(self.tokenizer.languages, probabilities, strict=True))
        ours = np.array([by_code[code] for code in self.languages], dtype=np.float64) + 1e-30
        return ours / ours.sum()  # type: ignore[no-any-return]


def can_translate(checkpoint: Checkpoint, tokenizer: Tokenizer) -> bool:
    """Turbo and the distilled models kept a few decoder layers, and were trained on transcription alone."""
    size = checkpoint.dimensions
    return bool(tokenizer.languages) and size.decoder_layers >= size.encoder_layers


def _check_languages(options: Options, name: str, known: tuple[str, ...]) -> None:
    for code in options.language:
        if code not in known:
            able = "small or turbo" if len(known) == 1 and code != "yue" else "large-v3 or turbo"
            raise OptionError(f"model {name!r} does not know the language {code!r}: use {able}")
    if options.multilingual and len(known) == 1:
        raise OptionError(f"model {name!r} knows English only, so it cannot be multilingual: use small or turbo")
