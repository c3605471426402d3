"""Silero's voice activity detector, run over many frames at once.

The network and its weights are by the Silero Team (MIT licence).
"""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache
from importlib.metadata import distribution

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from .forking import no_fork
from .lstm import WIDTH, run_lstm
from .readback import read_back

FRAME = 512
CONTEXT = 64  # Samples of the frame before that the network also hears.
FFT, HOP = 256, 128
BATCH = 256  # Frames at once, which keeps the work in the processor's cache.


class VoiceDetector:
    """One stream's state. It runs on the CPU, on as many threads as torch has in the calling thread; one is best."""

    def __init__(self) -> None:
        self._context = np.zeros(CONTEXT, np.float32)
        self._state = np.zeros((2, WIDTH), np.float32)

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        """float32 [k * FRAME] at 16 kHz -> [k] probabilities of speech."""
        if not len(samples):
            return np.zeros(0, np.float32)
        heard = np.concatenate([self._context, samples], dtype=np.float32)
        self._context = heard[-CONTEXT:].copy()
        return self.probabilities(voice_features(heard))

    @no_fork()
    def probabilities(self, features: np.ndarray) -> np.ndarray:
        """[k, 4 * WIDTH] -> [k], for the stream's next frames."""
        weights = _weights()
        hidden = run_lstm(features, weights.recurrent, *self._state)
        logits = np.einsum("kw,w", np.maximum(hidden, 0), weights.output) + weights.output_bias
        return 0.5 + 0.5 * np.tanh(logits / 2)  # type: ignore[no-any-return]


@no_fork()
@torch.inference_mode()
def voice_features(samples: np.ndarray) -> np.ndarray:
    """float32 [CONTEXT + k * FRAME] -> [k, 4 * WIDTH]: everything before the recurrence, which alone has state."""
    frames = torch.from_numpy(samples).unfold(0, CONTEXT + FRAME, FRAME)
    return torch.cat([_features(batch, _weights()) for batch in frames.split(BATCH)]).numpy()


@no_fork()
@torch.inference_mode()
def batched_voice_features(stretches: Sequence[np.ndarray], device: torch.device) -> list[np.ndarray]:
    """`voice_features` of each stretch, in one batch on a device."""
    lengths, is_cuda = list(map(len, stretches)), device.type == "cuda"
    samples = torch.empty(sum(lengths), dtype=torch.float32, device="cpu", pin_memory=is_cuda)
    np.concatenate(stretches, out=samples.numpy())
    with torch.cuda.stream(_stream(device)) if is_cuda else nullcontext():
        parts = samples.to(device, non_blocking=True).split(lengths)
        frames = torch.cat([part.unfold(0, CONTEXT + FRAME, FRAME) for part in parts])
        features = read_back(_features(frames, _weights(str(device))))
    return np.split(features(), np.cumsum([length // FRAME for length in lengths[:-1]], dtype=int))


@cache
def _stream(device: torch.device) -> torch.cuda.Stream:
    """Its own, and an urgent one, so that a reader does not wait for the encoder that it feeds."""
    return torch.cuda.Stream(device, priority=-1)


@dataclass(frozen=True)
class _Weights:
    window: Tensor
    convolutions: list[tuple[Tensor, Tensor]]
    projection: tuple[Tensor, Tensor]
    recurrent: np.ndarray
    output: np.ndarray
    output_bias: float


def _features(frames: Tensor, weights: _Weights) -> Tensor:
    spectra = torch.fft.rfft(functional.pad(frames, (0, CONTEXT), mode="reflect").unfold(1, FFT, HOP) * weights.window)
    features = spectra.real.square().addcmul_(spectra.imag, spectra.imag).sqrt_().flatten(1)
    for matrix, bias in weights.convolutions:
        features = torch.addmm(bias, features, matrix).relu_()
    return functional.linear(features, *weights.projection)


@cache
def _weights(device: str = "cpu") -> _Weights:
    # Importing silero_vad would set torch to one thread for the whole process.
    path = distribution("silero-vad").locate_file("silero_vad/data/silero_vad_16k.safetensors")
    stored = {name: tensor.to(device) for name, tensor in load_file(str(path)).items()}
    shapes = {"conv1": (4, 1), "conv2": (4, 2), "conv3": (2, 2), "conv4": (1, 1)}
    return _Weights(
        window=stored["stft_conv.weight"][0, 0].clone(),  # The first row of a windowed Fourier basis is the window.
        convolutions=[_as_matrix(stored[f"{name}.weight"], stored[f"{name}.bias"], *shapes[name]) for name in shapes],
        projection=(stored["lstm_cell.weight_ih"], stored["lstm_cell.bias_ih"] + stored["lstm_cell.bias_hh"]),
        recurrent=stored["lstm_cell.weight_hh"].T.contiguous().cpu().numpy(),
        output=stored["final_conv.weight"].flatten().cpu().numpy(),
        output_bias=float(stored["final_conv.bias"]),
    )


def _as_matrix(kernel: Tensor, bias: Tensor, steps: int, stride: int) -> tuple[Tensor, Tensor]:
    """A padded convolution over so few steps is quickest as one product, [steps * in] -> [fewer steps * out]."""
    centres = range(0, steps, stride)
    matrix = kernel.new_zeros(steps + 2, kernel.shape[1], len(centres), kernel.shape[0])
    for index, centre in enumerate(centres):
        matrix[centre : centre + 3, :, index] = kernel.permute(2, 1, 0)
    return matrix[1:-1].flatten(2).flatten(0, 1), bias.repeat(len(centres))
