import os

import av
import pytest

from tests.media import silence, write_media
from tests.subtitles.making import needs_ffmpeg, read_back, said, transcript_of
from whisperapp import AudioError, OutputError
from whisperapp.subtitles.embed import embed

TRANSCRIPT = transcript_of(said(" Größe & Glück.", start=0.5, pace=0.05), said(" Bis bald.", start=4), language="de")


def payloads(path, kind):
    with av.open(path) as container:
        return [bytes(packet) for packet in container.demux(**{kind: 0}) if packet.size]


@needs_ffmpeg
@pytest.mark.parametrize(("given", "made"), [("mp4", "mp4"), ("mkv", "mkv"), ("webm", "webm"), ("ts", "mkv")])
def test_the_copy_has_the_cues_at_their_times_and_their_language(tmp_path, given, made):
    video = write_media(tmp_path / f"talk.{given}", silence(6), video=True, rate=48000)
    embed(video, TRANSCRIPT, copy := tmp_path / f"copy.{made}")
    cues = read_back(copy, "0:s:m:language:deu")
    assert [text for _, _, text in cues] == ["Größe & Glück.", "Bis bald."]
    assert [start for start, _, _ in cues] == pytest.approx([0.5, 4], abs=0.03)


@pytest.mark.parametrize("suffix", ["mp4", "mov", "mkv", "webm"])
def test_picture_and_sound_are_not_encoded_again(tmp_path, suffix):
    video = write_media(tmp_path / f"talk.{suffix}", silence(2), video=True, rate=48000)
    embed(video, TRANSCRIPT, copy := tmp_path / f"copy.{suffix}")
    assert all(payloads(copy, kind) == payloads(video, kind) != [] for kind in ("video", "audio"))


@needs_ffmpeg
def test_speakers_who_overlap_share_the_screen_in_mp4(tmp_path):
    video = write_media(tmp_path / "talk.mp4", silence(6), video=True)
    transcript = transcript_of(said(" I was saying this.", pace=0.2, speaker="A"), said(" No.", start=1, speaker="B"))
    embed(video, transcript, copy := tmp_path / "copy.mp4", speaker_labels=False)
    assert [text for _, _, text in read_back(copy)] == [
        "I was saying this.",
        "I was saying this.\nNo.",
        "I was saying this.",
    ]


def test_a_copy_that_cannot_be_made_is_refused_and_leaves_nothing(tmp_path):
    video = write_media(tmp_path / "talk.mp4", silence(1), video=True)
    for name, cause in [("talk.mp4", "cannot replace"), ("copy.avi", "end its name in"), ("copy.webm", "h264")]:
        with pytest.raises(OutputError, match=cause):
            embed(video, TRANSCRIPT, tmp_path / name)
    with pytest.raises(AudioError, match="not an audio or video file"):
        embed(__file__, TRANSCRIPT, tmp_path / "copy.mkv")
    assert os.listdir(tmp_path) == ["talk.mp4"]
