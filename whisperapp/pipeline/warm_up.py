"""What an engine gets ready for before its first call."""

import torch

from ..engine.sequence import Generate
from ..models.checkpoint import Checkpoint
from ..options import Options
from ..text.tokenizer import Tokenizer
from .steering import build_chain


def usual_search(tokenizer: Tokenizer, checkpoint: Checkpoint, device: torch.device) -> Generate:
    """A first attempt with the default options, as far as the decoding step's shape goes."""
    options = Options()
    return Generate(build_chain(options, tokenizer, checkpoint, device), [], [], width=options.beams)
