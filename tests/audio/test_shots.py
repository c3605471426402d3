from fractions import Fraction

import av
import numpy as np
import pytest

from tests.audio.listening import Pipe
from tests.media import audio_packets, mux, path_of, silence
from whisperapp.audio.recording import open_audio
from whisperapp.audio.shots import find_shot_changes

FPS = 25


def shot(seed, frames, speed=1, hold=1):
    """A pan across blotches of colour. With `hold`, each picture stays for several frames, as in a cartoon."""
    scene = np.random.default_rng(seed).integers(30, 200, (6, 40, 3), np.uint8).repeat(12, 0).repeat(24, 1)
    return [np.roll(scene, frame // hold * hold * speed, 1)[:, :128] for frame in range(frames)]


def film(path, images):
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", rate=FPS, width=128, height=72, options={"preset": "veryfast"})
        sound = audio_packets(container, silence(len(images) / FPS), "mp2", 48_000)
        frames = [av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "rgb24") for image in images]
        for index, frame in enumerate(frames):
            frame.pts, frame.time_base = index, Fraction(1, FPS)
        mux(container, [(packet for frame in [*frames, None] for packet in stream.encode(frame)), sound])
    return path


@pytest.mark.parametrize(("seed", "suffix"), list(enumerate(["mp4", "mkv", "ts", "avi"])))
def test_cuts_are_found_to_the_frame(tmp_path, seed, suffix):
    random = np.random.default_rng(seed)
    lengths = [3, *random.integers(7, 40, 8), 2]
    images = [image for at, length in enumerate(lengths) for image in shot(at, length, random.integers(4))]
    delay = 2 / FPS if suffix == "avi" else 0  # It cannot state the delay of its B-frames.
    cuts = find_shot_changes(film(tmp_path / f"a.{suffix}", images))
    assert cuts == pytest.approx(np.cumsum(lengths[:-1]) / FPS + delay, abs=0.015)


def test_motion_flashes_fades_and_cartoons_are_not_cuts(tmp_path):
    flashed = shot(0, 50)
    flashed[10] = flashed[30] = flashed[31] = np.full_like(flashed[0], 255)
    faded = [(image * abs(index / 20 - 1)).astype(np.uint8) for index, image in enumerate(shot(0, 41))]
    for images in (shot(0, 50, speed=12), shot(0, 50, speed=4, hold=3), flashed, faded):
        assert find_shot_changes(film(tmp_path / "a.mp4", images)) == []


def test_a_recording_gives_the_cuts_of_its_selected_part(tmp_path):
    path = film(tmp_path / "a.mkv", [image for seed in range(5) for image in shot(seed, 2 * FPS)])
    with open_audio(path.read_bytes(), start=3.9, end=7) as recording:
        list(recording.blocks())
        assert recording.shot_changes() == pytest.approx([4, 6], abs=0.015)
    with open_audio(Pipe(path.read_bytes())) as recording:
        assert recording.shot_changes() == []
        assert "a pipe cannot be read twice" in recording.warnings[0]
    assert find_shot_changes(path_of("short")) == []


def test_the_option_puts_the_cuts_in_the_transcript(tiny, tmp_path):
    path = film(tmp_path / "a.mp4", shot(0, FPS) + shot(1, FPS))
    assert tiny.transcribe(path, shot_changes=True).shot_changes == pytest.approx([1], abs=0.015)
