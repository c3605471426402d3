import av
import numpy as np
import pytest

from tests.audio.listening import Pipe, damaged, locate, mangled, read
from tests.media import RATE, audio_packets, mux, speech, video_packets, write_media
from whisperapp import AudioError
from whisperapp.audio.recording import open_audio

TALK = speech("medium")[: 8 * RATE]
KINDS = {
    "a.wav": {"codec": "pcm_f32le"},
    "a.flac": {},
    "a.mp3": {},
    "a.aac": {},
    "a.ogg": {},
    "a.webm": {},
    "a.m4a": {"options": {"movflags": "faststart"}},
    "a.mkv": {"video": True, "fps": 5, "codec": "aac"},
    "a.ts": {"video": True, "fps": 5},
}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("intact")
    return {name: write_media(folder / name, TALK, **options).read_bytes() for name, options in KINDS.items()}


@pytest.mark.parametrize("name", list(KINDS)[1:])
def test_corrupt_packets_are_lost_with_a_warning_and_later_times_stay_right(files, name):
    late = TALK[6 * RATE :]
    samples, recording = read(damaged(files[name], 0.25, 0.45, size=len(files[name]) // 16))
    tolerance = 0.3 if name == "a.aac" else 0.07  # A second is lost, and in bare AAC its length must be estimated.
    assert locate(late, samples) == pytest.approx(locate(late, read(files[name])[0]), abs=tolerance)
    assert recording.warnings[0].startswith("some audio is damaged or missing, first at ")
    assert len(recording.warnings) == 1


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.mp3", "a.webm", "a.m4a", "a.mkv"])
def test_a_truncated_file_gives_what_it_has_and_says_so(files, name):
    samples, recording = read(files[name][: len(files[name]) // 2])
    assert locate(TALK[: 2 * RATE], samples) == locate(TALK[: 2 * RATE], read(files[name])[0])
    assert recording.duration == len(samples) / RATE == pytest.approx(4, abs=0.7)
    assert "cut short" in recording.warnings[-1]


def test_sound_that_ends_before_the_picture_is_not_damage(tmp_path):
    for name in ("a.mp4", "a.mkv", "a.ts", "a.asf"):
        with av.open(str(tmp_path / name), "w") as container:
            mux(container, [video_packets(container, 6, fps=5), audio_packets(container, TALK[:RATE], "aac")])
        assert read(tmp_path / name)[1].warnings == []


def test_the_delay_in_a_fragmented_mp4_is_not_damage(tmp_path):
    options = {"movflags": "frag_keyframe+empty_moov"}
    samples, recording = read(write_media(tmp_path / "a.mp4", TALK, video=True, delay=0.5, options=options))
    assert (locate(TALK, samples), recording.warnings) == (pytest.approx(0.5, abs=0.03), [])


def test_a_tag_after_an_mp3_is_not_damage(files):
    samples, recording = read(files["a.mp3"] + b"TAG" + b"A title".ljust(125))
    assert (locate(TALK, samples), recording.warnings) == (locate(TALK, read(files["a.mp3"])[0]), [])


@pytest.mark.parametrize("name", KINDS)
def test_any_damage_gives_blocks_or_an_audio_error(files, name, capfd):
    readable = 0
    for seed in range(20):
        data = mangled(files[name], seed)
        try:
            with open_audio(Pipe(data) if seed % 4 == 0 else data) as recording:
                length = 0
                for block in recording.blocks():
                    assert (block.dtype, len(block)) == (np.float32, 1)
                    assert 0 < block.shape[1] <= 30 * RATE
                    assert np.abs(block).max() < 100
                    length += block.shape[1]
        except AudioError:
            continue
        assert recording.duration == length / RATE
        readable += 1
    assert readable >= 3
    assert capfd.readouterr().err == ""
