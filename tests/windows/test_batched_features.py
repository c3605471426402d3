"""The voice detector's features in batches, as a GPU finds them."""

import numpy as np
import pytest
import torch

from tests.media import speech, write_media
from whisperapp.audio.recording import open_audio
from whisperapp.windows.reading import read_windows


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
@pytest.mark.parametrize(("cores", "vad"), [(1, True), (3, True), (1, False)])
def test_batches_give_the_same_windows(tmp_path, device, cores, vad):
    talk = np.tile(speech("long"), 2)
    path = write_media(tmp_path / "a.wav", [talk, talk[::-1]])

    def windows(gpu):
        with open_audio(path, split_channels=True) as recording:
            return [window for cut, _ in read_windows(recording, 0.0, vad, cores, gpu) for window in cut]

    expected = windows(None)
    assert len(expected) > 6
    for batched, single in zip(windows(torch.device(device)), expected, strict=True):
        assert (batched.start, batched.speaker) == (single.start, single.speaker)
        assert batched.voice == pytest.approx(single.voice, abs=1e-3)
