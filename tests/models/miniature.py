"""A random Whisper small enough to save, serve and adapt in milliseconds."""

import torch
import transformers

from whisperapp.models.checkpoint import Checkpoint
from whisperapp.models.merging import Encoded
from whisperapp.models.packing import Packing

SIZES = {
    "d_model": 64,
    "vocab_size": 96,
    **dict.fromkeys(["encoder_layers", "decoder_layers"], 2),
    **dict.fromkeys(["encoder_attention_heads", "decoder_attention_heads"], 1),
    **dict.fromkeys(["encoder_ffn_dim", "decoder_ffn_dim"], 80),
    **dict.fromkeys(["pad_token_id", "bos_token_id", "eos_token_id", "decoder_start_token_id"], 0),
    "begin_suppress_tokens": None,
}


def miniature(seed=0, **sizes):
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        return transformers.WhisperForConditionalGeneration(transformers.WhisperConfig(**SIZES | sizes)).eval()


def assert_holds(checkpoint, model):
    """The checkpoint, or the one of that name, has the weights of a transformers model."""
    weights = (checkpoint if isinstance(checkpoint, Checkpoint) else Checkpoint(str(checkpoint))).weights()
    for name, tensor in model.model.state_dict().items():
        torch.testing.assert_close(weights[name], tensor, msg=name)


def one_window(features):
    frames = features.shape[1]
    return Encoded(features, Packing.of([(frames, frames)], torch.zeros(frames), torch.tensor))
