"""Whisper's log-mel features."""

import math
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

from . import RATE

FFT = 400
HOP = 160
WINDOW = 30 * RATE
FRAMES = WINDOW // HOP
FLOOR = 1e-10
DECADES = 8.0  # Of power, kept below a window's loudest value.


def log_mel(samples: Tensor, bins: int) -> Tensor:
    """[n, at most 30 s] -> [n, bins, 3000]: the features of the samples zero-padded to 30 s.

    Frames that hold only padding all have one value, so they are filled in and not computed.
    """
    window, filters = _constants(bins, samples.device)
    padded = functional.pad(samples.float(), (0, min(FFT, WINDOW - samples.shape[1])))
    frames = functional.pad(padded, (FFT // 2, FFT // 2), mode="reflect").unfold(1, FFT, HOP)[:, :FRAMES]
    spectrum = torch.fft.rfft(frames * window)
    power = spectrum.real.square().addcmul_(spectrum.imag, spectrum.imag)
    heard = (filters @ power.mT).clamp_(min=FLOOR).log10_()
    quietest = (heard.amax((1, 2), keepdim=True) - DECADES).clamp_(min=math.log10(FLOOR))
    features = ((quietest + 4) / 4).repeat(1, bins, FRAMES)
    features[:, :, : heard.shape[2]] = heard.clamp_(min=quietest).add_(4).div_(4)
    return features


@cache
def _constants(bins: int, device: torch.device) -> tuple[Tensor, Tensor]:
    return torch.hann_window(FFT, dtype=torch.float32, device=device), mel_filters(bins).to(device)


def mel_filters(bins: int) -> Tensor:
    """[bins, 201]: triangles of equal area on Slaney's scale, which is linear up to 1 kHz and logarithmic above."""
    knee, step = 15.0, math.log(6.4) / 27
    mels = torch.linspace(0, knee + math.log(RATE / 2 / 1000) / step, bins + 2, dtype=torch.float64, device="cpu")
    corners = 1000 * torch.where(mels < knee, mels / knee, ((mels - knee) * step).exp())[:, None]
    low, peak, high = corners[:-2], corners[1:-1], corners[2:]
    hertz = torch.linspace(0, RATE / 2, FFT // 2 + 1, dtype=torch.float64, device="cpu")
    triangles = torch.minimum((hertz - low) / (peak - low), (high - hertz) / (high - peak)).clamp(min=0)
    return (triangles * 2 / (high - low)).float()
