"""A long track is decoded in pieces, by any number of processes."""

import io
import subprocess
import sys

import av
import numpy as np
import psutil
import pytest

from tests.audio.listening import damaged, locate, read, restamped
from tests.media import RATE, speech, write_media
from whisperapp import AudioError
from whisperapp.audio import decoder, processes
from whisperapp.audio.recording import open_audio

TALK = speech("long")[: 30 * RATE]
LOW_RATE = {"rate": 8000}  # Quick to encode.
QUICK_OPUS = {"bit_rate": 64_000}


@pytest.fixture(autouse=True)
def received(monkeypatch):
    """What processes have sent. They are started however short the file."""
    pieces, receive = [], processes._receive
    monkeypatch.setattr(processes, "SECONDS_EACH", 1)
    monkeypatch.setattr(processes, "_receive", lambda process: pieces.append(piece := receive(process)) or piece)
    return pieces


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Each holds four pieces or more."""
    folder, long = tmp_path_factory.mktemp("long"), np.tile(TALK, 5)

    def joined(name, **options):
        return write_media(folder / name, TALK, **options).read_bytes() * 5

    mp3 = write_media(folder / "a.mp3", long, **LOW_RATE).read_bytes()
    mp4 = write_media(
        folder / "a.m4a", long, options={"movflags": "faststart"}, bit_rate=10_000, delay=-0.3, **LOW_RATE
    ).read_bytes()
    size = mp4.index(b"stsz") + 16 + 4 * 500
    jumps = restamped(folder / "a.mkv", long, lambda time: time + 9 * (time > 48) - 0.7 * (time > 95), "flac")
    return {
        "aac in mp4": mp4,
        "mp4 with an empty packet": mp4[:size] + bytes(4) + mp4[size + 4 :],
        "cut mp4": mp4[: -len(mp4) // 8],
        "damaged mp3": damaged(mp3, 0.1, 0.32, 0.64, 0.7, size=3000),
        "joined ts": joined("a.ts", **LOW_RATE),
        "chained opus": joined("a.ogg"),
        "opus": (opus := write_media(folder / "b.ogg", np.tile(TALK, 11), **QUICK_OPUS).read_bytes()),
        "opus in webm": write_media(folder / "b.webm", np.tile(TALK, 11), **QUICK_OPUS).read_bytes(),
        "damaged opus": damaged(opus, 0.2, size=3000),
        "long chained opus": opus * 2,
        "gap and overlap": jumps.read_bytes(),
    }


def blocks_of(audio, cores, **options):
    with open_audio(audio, **options) as recording:
        return [block.tobytes() for block in recording.blocks(cores)], recording.warnings, recording.duration


@pytest.mark.parametrize(
    "name", ["aac in mp4", "cut mp4", "damaged mp3", "joined ts", "chained opus", "gap and overlap"]
)
def test_processes_give_the_same_samples_clock_and_warnings(files, received, name):
    for cores, options in [(2, {}), (3, {"start": 20, "end": 140})]:
        alone = blocks_of(files[name], 1, **options)
        assert not received
        assert blocks_of(files[name], cores, **options) == alone
        assert len([piece for piece in received if piece]) >= (1 if name == "cut mp4" else 2)
        received.clear()


@pytest.mark.parametrize(
    ("name", "missed"),
    [
        ("aac in mp4", False),
        ("opus", False),
        ("opus in webm", False),
        ("mp4 with an empty packet", True),
        ("damaged opus", True),
        ("long chained opus", None),
    ],
)
def test_processes_seek_until_one_misses_its_piece_and_then_start_again_without(files, monkeypatch, name, missed):
    seeks, start = [], processes._start
    monkeypatch.setattr(processes, "_start", lambda *given: seeks.append(given[2]["seeks"]) or start(*given))
    assert blocks_of(files[name], 2) == blocks_of(files[name], 1)
    assert missed is None or seeks == [True, True] + [False, False] * missed


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.wav", {"rate": 44_100}),
        ("a.flac", {"rate": 22_050}),
        ("a.mp3", {"rate": 44_100}),
        ("a.ogg", {}),
        ("a.webm", {"bit_rate": 12_000}),
        ("a.m4a", {"rate": 44_100, "codec": "alac"}),
        ("a.m4a", {"rate": 24_000}),
        ("a.ts", {"rate": 48_000, "codec": "ac3"}),
    ],
)
def test_seams_leave_no_trace(tmp_path, monkeypatch, name, options):
    path = write_media(tmp_path / name, TALK[: 10 * RATE], **options)
    whole, _ = read(path)
    monkeypatch.setattr(decoder, "PIECE_SECONDS", 2)
    monkeypatch.setattr(decoder, "PRE_ROLL_RATIO", 3)
    pieced, recording = read(path)
    assert (len(pieced), recording.warnings) == (len(whole), [])
    if options.get("codec") == "ac3" or options == {"rate": 24_000}:  # These codecs may add random noise.
        assert np.std(pieced - whole) < 0.05 * np.std(whole)
    else:
        np.testing.assert_allclose(pieced, whole, atol=2e-3 if name == "a.webm" else 1e-5)


def test_channels_that_only_the_first_packet_describes_are_decoded_in_every_piece(tmp_path, monkeypatch):
    with av.open(tmp_path / "a.aac", "w") as container:
        stream = container.add_stream("aac", rate=RATE, layout="5.1(side)", options={"aac_pce": "1"})
        frame = av.AudioFrame.from_ndarray(np.tile(TALK[: 8 * RATE], (6, 1)), "fltp", "5.1(side)")
        frame.sample_rate = RATE
        container.mux(stream.encode(frame) + stream.encode(None))
    monkeypatch.setattr(decoder, "PIECE_SECONDS", 2)
    samples, recording = read(tmp_path / "a.aac")
    assert (locate(TALK[6 * RATE : 8 * RATE], samples), recording.warnings) == (pytest.approx(6, abs=0.1), [])


def test_a_file_that_is_replaced_while_it_is_open_is_not_mixed_with_the_new_one(files, tmp_path, received):
    (path := tmp_path / "a.m4a").write_bytes(files["aac in mp4"])
    with open_audio(path) as recording:
        path.unlink()
        path.write_bytes(files["damaged mp3"])
        assert [block.tobytes() for block in recording.blocks(2)] == blocks_of(files["aac in mp4"], 1)[0]
    assert any(received)


@pytest.mark.parametrize("code", ["pass", "print('hello' * 99)", None])
def test_a_process_that_fails_or_cannot_start_costs_no_sound(files, monkeypatch, code):
    start = subprocess.Popen
    command = [sys.executable, "-c", code] if code else ["/no/such/program"]
    monkeypatch.setattr(subprocess, "Popen", lambda _, **options: start(command, **options))
    assert blocks_of(files["aac in mp4"], 2) == blocks_of(files["aac in mp4"], 1)


def test_an_error_in_a_late_piece_is_the_one_of_a_single_core(tmp_path):
    samples = np.zeros(150 * RATE, np.float32)
    samples[120 * RATE] = np.nan
    path = write_media(tmp_path / "a.wav", samples, codec="pcm_f32le", **LOW_RATE)
    with pytest.raises(AudioError, match="NaN"):
        blocks_of(path, 2)


def test_closing_early_ends_the_processes(files):
    before = psutil.Process().children()
    with open_audio(files["aac in mp4"]) as recording:
        blocks = recording.blocks(3)
        for _ in range(12):
            next(blocks)
        assert len(psutil.Process().children()) == len(before) + 3
        blocks.close()
    assert psutil.Process().children() == before


def test_a_file_object_that_does_its_own_reading_is_read_here(files, received):
    class Inverted(io.BytesIO):
        def read(self, size=-1):
            return (~np.frombuffer(super().read(size), np.uint8)).tobytes()

    assert blocks_of(Inverted(Inverted(files["aac in mp4"]).read()), 2) == blocks_of(files["aac in mp4"], 1)
    assert not received


@pytest.mark.parametrize("name", ["aac in mp4", "joined ts", "chained opus"])
def test_excerpts_are_those_parts_of_the_whole(files, name):
    whole, _ = read(files[name])
    spans = [(0.5, 3), (3, 6), (27, 31), (62, 66), (125, 129), (148, 170), (300, 310)]
    with open_audio(files[name]) as recording:
        excerpts = list(recording.excerpts(spans))
    for (start, _), excerpt in zip(spans[:-1], excerpts, strict=False):
        first = max(0, round((start - 1) * RATE))
        assert first / RATE + locate(excerpt, whole[first : first + 7 * RATE]) == pytest.approx(start, abs=0.06)
    assert [len(excerpt) / RATE for excerpt in excerpts] == pytest.approx(
        [2.5, 3, 4, 4, 4, len(whole) / RATE - 148, 0], abs=0.3
    )
    assert recording.warnings == []
