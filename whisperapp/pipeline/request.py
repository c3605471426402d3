"""A call's options, checked against the model and turned into what decoding needs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import torch

from ..errors import OptionError
from ..models.checkpoint import Checkpoint
from ..options import Options
from ..processors.chain import Chain
from ..text.sentences import ends_clause, ends_sentence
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
    chain_for: Callable[[Options], Chain]  # For an attempt that is steered another way.
    languages: tuple[str, ...]  # Those that the speech may be in.
    speaker_model: SpeakerModel | None = None  # If speakers are to be told apart.

    @classmethod
    def prepare(cls, options: Options, tokenizer: Tokenizer, checkpoint: Checkpoint, device: torch.device) -> Request:
        known = tuple(tokenizer.languages) or ("en",)
        _check_languages(options, checkpoint.name, known)
        if options.task == "translate" and not can_translate(checkpoint, tokenizer):
            raise OptionError(f"model {checkpoint.name!r} cannot translate: use small, medium or large-v3")
        chain_for = partial(build_chain, tokenizer=tokenizer, checkpoint=checkpoint, device=device)
        chain = chain_for(options)
        prompter = Prompter(options, tokenizer, checkpoint.dimensions)
        return cls(options, tokenizer, prompter, chain, chain_for, options.language or known)

    def steered(self, options: Options) -> Request:
        return replace(self, options=options, chain=self.chain_for(options))

    @property
    def second_opinion(self) -> Options:
        """For text that is only compared with the transcript's. Its search is the same, so it shares the batch."""
        return Options(without_timestamps=True, task=self.options.task, beam_size=self.options.beams)

    @property
    def may_punctuate(self) -> bool:
        """Not against a prompt that sets a style without marks, or against rules on the tokens themselves."""
        options = self.options
        rules = options.allowed_tokens, options.forced_tokens, options.token_bias, options.suppress_sequences
        has_rules = any(rules) or bool(options.processors or set(options.suppress_tokens or ()) - {-1})
        words = (options.initial_prompt or "").split()
        is_plain = len(words) > 8 and not any(ends_clause(word) or ends_sentence(word) for word in words)
        return options.is_guarded and not (has_rules or is_plain)

    @property
    def needs_words(self) -> bool:
        return self.options.word_timestamps or self.speaker_model is not None

    @property
    def is_guarded(self) -> bool:
        return self.options.is_guarded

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
