"""A copy with subtitles shows the same picture. The ffmpeg program makes the videos and judges the copies."""

import json
import subprocess

import av
import numpy as np
import pytest

from tests.audio.listening import locate, read
from tests.media import RATE, speech, write_media
from tests.subtitles.making import ffmpeg, needs_ffmpeg, read_back, said, transcript_of
from whisperapp.subtitles.embed import embed

pytestmark = needs_ffmpeg

TRANSCRIPT = transcript_of(said(" Hello there.", start=0.5))
FILM = "-f lavfi -i testsrc2=s=96x64:d=2.2 -f lavfi -i sine=d=2.2"
H264 = "-c:v libx264 -x264-params keyint=23:b-adapt=0:bframes=7"
LOOKS = "codec_name sample_aspect_ratio color_range color_space color_transfer color_primaries side_data_list".split()


def made(path, arguments):
    ffmpeg(*arguments.split(), path)
    return path


def probed(path):
    """How the picture is to be shown, and when each frame is."""
    command = ["ffprobe", "-v", "error", "-of", "json", "-select_streams", "V:0", "-show_streams", "-show_format"]
    found = json.loads(subprocess.check_output([*command, "-show_entries", "frame=best_effort_timestamp_time", path]))
    found["streams"][0].setdefault("sample_aspect_ratio", "1:1")
    times = np.array([float(frame.get("best_effort_timestamp_time", "nan")) for frame in found["frames"]])
    return {key: found["streams"][0].get(key) for key in LOOKS}, times - float(found["format"].get("start_time", 0))


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return made(tmp_path_factory.mktemp("film") / "plain.mp4", f"{FILM} {H264}")


def assert_same_picture(video, copy):
    embed(video, TRANSCRIPT, copy)
    (looks, times), (new_looks, new_times) = probed(video), probed(copy)
    assert new_looks == looks
    assert (np.diff(new_times) > 0.03).all()
    known = ~np.isnan(times)  # An AVI file leaves its last frames without a time.
    np.testing.assert_allclose(new_times[known], times[known], atol=0.002)
    return looks


@pytest.mark.parametrize(("given", "wanted"), [("mp4", "mp4"), ("mov", "mov"), ("mkv", "mkv"), ("mp4", "mkv")])
def test_a_containers_aspect_ratio_is_kept(plain, tmp_path, given, wanted):
    if wanted == "mkv" and av.__version__.startswith("18."):
        pytest.skip("PyAV 18 cannot write it, and the copy is refused")
    video = made(tmp_path / f"wide.{given}", f"-i {plain} -an -c copy -aspect 2:1")
    assert assert_same_picture(video, tmp_path / f"copy.{wanted}")["sample_aspect_ratio"] == "4:3"


def test_rotation_is_kept(plain, tmp_path):
    data = plain.read_bytes()
    one, start = (1 << 16).to_bytes(4), data.index(b"tkhd") + 44
    turned = bytes(4) + one + bytes(4) + (-1 << 16).to_bytes(4, signed=True) + bytes(4)
    (video := tmp_path / "phone.mp4").write_bytes(data[:start] + turned + data[start + 20 :])
    assert assert_same_picture(video, tmp_path / "copy.mp4")["side_data_list"][0]["rotation"] == -90


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_colour_is_kept(tmp_path, suffix):
    colour = "-vf setparams=range=pc:color_primaries=bt2020:color_trc=smpte2084:colorspace=bt2020nc"
    tags = "-color_range pc -color_primaries bt2020 -color_trc smpte2084 -colorspace bt2020nc"
    video = made(tmp_path / f"hdr.{suffix}", f"{FILM} -c:v mpeg4 {colour} {tags}")  # The codec has no room for them.
    assert assert_same_picture(video, tmp_path / f"copy.{suffix}")["color_transfer"] == "smpte2084"


@pytest.mark.parametrize(
    ("name", "codecs"),
    [
        ("h264.avi", f"{H264} -c:a mp3"),
        ("xvid.avi", "-c:v mpeg4 -bf 2 -c:a mp3"),
        ("raw.avi", "-c:v rawvideo -c:a pcm_s16le"),
        ("old.wmv", "-c:v wmv2 -c:a wmav2"),
        ("old.flv", "-c:v flv -c:a mp3"),
        ("uneven.mkv", f"-vf select=lt(mod(n\\,7)\\,4) -vsync vfr {H264}"),
    ],
)
def test_frames_keep_their_order_and_times(tmp_path, name, codecs):
    video = made(tmp_path / name, f"{FILM} {codecs}")
    assert_same_picture(video, copy := tmp_path / "copy.mkv")
    assert np.std(read(copy)[0]) == pytest.approx(np.std(read(video)[0]), rel=0.05)


def test_joined_broadcasts_are_copied_onto_the_transcripts_clock(tmp_path):
    parts = np.split(speech("long")[: 9 * RATE], 3)
    data = b"".join(write_media(tmp_path / "a.ts", part, video=True, rate=48_000).read_bytes() for part in parts)
    (video := tmp_path / "joined.ts").write_bytes(data)
    embed(video, transcript_of(said(" Late.", start=7)), copy := tmp_path / "copy.mkv")
    heard = locate(parts[2], read(video)[0])
    assert locate(parts[2], read(copy)[0]) == pytest.approx(heard, abs=0.03)
    _, times = probed(copy)
    assert len(times) == 225
    assert (np.diff(times) > 0).all()
    assert times[150] == pytest.approx(heard, abs=0.03)
    assert read_back(copy)[0][0] == pytest.approx(7, abs=0.03)


@pytest.mark.parametrize(("given", "wanted"), [("mkv", "mkv"), ("mp4", "mp4"), ("mp4", "mkv")])
def test_cover_art_stays_cover_art(plain, tmp_path, given, wanted):
    image = made(tmp_path / "cover.png", "-f lavfi -i color=red:s=32x32 -frames 1")
    attach = {
        "mkv": f"-attach {image} -metadata:s:t mimetype=image/png -metadata:s:t filename=cover.png",
        "mp4": f"-i {image} -map 0 -map 1 -disposition:v:1 attached_pic",
    }
    embed(made(tmp_path / f"a.{given}", f"-i {plain} {attach[given]} -c copy"), TRANSCRIPT, tmp_path / f"b.{wanted}")
    with av.open(tmp_path / f"b.{wanted}") as copy:
        film, cover = copy.streams.video
        assert av.stream.Disposition.attached_pic in cover.disposition & ~film.disposition
        assert bytes(next(copy.demux(cover))) == image.read_bytes()
