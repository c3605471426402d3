import os

import av
import pytest

from tests.media import silence, write_media
from tests.subtitles.making import ffmpeg, needs_ffmpeg, read_back, said, transcript_of
from whisperapp import AudioError, OutputError
from whisperapp.audio.probe import subtitle_languages
from whisperapp.subtitles.embed import embed
from whisperapp.text.languages import LANGUAGES

TRANSCRIPT = transcript_of(said(" Größe & Glück.", start=0.5, pace=0.05), said(" Bis bald.", start=4), language="de")


def payloads(path, kind):
    with av.open(path) as container:
        return [bytes(packet) for packet in container.demux(**{kind: 0}) if packet.size]


@needs_ffmpeg
@pytest.mark.parametrize(("given", "made"), [("mp4", "mp4"), ("mkv", "mkv"), ("webm", "webm"), ("ts", "mkv")])
def test_the_copy_has_the_cues_at_their_times_and_their_language(tmp_path, given, made):
    video = write_media(tmp_path / f"talk.{given}", silence(6), video=True, rate=48000)
    embed(video, TRANSCRIPT, copy := tmp_path / f"copy.{made}")
    cues = read_back(copy, f"0:s:m:language:{'deu' if made == 'mp4' else 'ger'}")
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


@pytest.mark.parametrize("suffix", ["mov", "mp4", "mkv"])
def test_every_language_is_kept(tmp_path, suffix):
    video, copy = write_media(tmp_path / "talk.mp4", silence(0.2), video=True), tmp_path / f"copy.{suffix}"
    transcript = transcript_of(said(" Ja."))
    for language in LANGUAGES if suffix == "mov" else ("de", "zh", "fr", "haw"):
        embed(video, transcript, copy, language=language)
        assert subtitle_languages(copy) == {language}


SRT = """1
00:00:00,123 --> 00:00:00,300
Größe <i>und</i> <b>Glück</b>, on a line that is far longer than we would make one

2
00:00:02,000 --> 00:00:03,456
{\\an8}Above
1984
"""
ASS = """[Script Info]
ScriptType: v4.00+

[V4+ Styles]
Format: Name, Fontname, Fontsize
Style: Sign,Papyrus,31

[Events]
Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text
Dialogue: 0,-0:00:01.00,0:00:01.00,Sign,,0,0,0,,Early
Dialogue: 1,0:00:00.50,0:00:03.00,Sign,,0,0,0,,{\\frz12\\fad(200,200)}Exit
"""


@needs_ffmpeg
@pytest.mark.parametrize("suffix", ["mp4", "mkv", "webm"])
def test_a_subtitle_file_keeps_its_times_lines_and_markup(tmp_path, suffix):
    video = write_media(tmp_path / f"talk.{suffix}", silence(4), video=True, rate=48000, codec="libopus")
    (file := tmp_path / "talk.srt").write_text(SRT, "utf-8")
    embed(video, file, copy := tmp_path / f"copy.{suffix}", language="German")
    starts, ends, texts = zip(*read_back(copy), strict=True)
    assert [*starts, *ends] == pytest.approx([0.123, 2, 0.3, 3.456], abs=0.01)
    assert texts == ("Größe und Glück, on a line that is far longer than we would make one", "Above\n1984")
    shown = ffmpeg("-i", copy, "-map", "0:s", *(["-c", "copy"] * (suffix == "webm")), "-f", "webvtt", "-").decode()
    assert "Größe <i>und</i> <b>Glück</b>," in shown
    assert suffix != "webm" or "line:0" in shown
    assert suffix != "mkv" or payloads(copy, "subtitles")[1].startswith(b"{\\an8}")
    assert subtitle_languages(copy) == {"de"}


@needs_ffmpeg
def test_matroska_takes_an_ass_file_with_its_styles(tmp_path):
    video = write_media(tmp_path / "talk.mkv", silence(4), video=True)
    (file := tmp_path / "talk.ass").write_text(ASS.replace("-0:00:01.00", "0:00:00.00"), "utf-16")
    embed(video, file, copy := tmp_path / "copy.mkv")
    shown = ffmpeg("-i", copy, "-map", "0:s", "-c", "copy", "-f", "ass", "-").decode()
    assert "Style: Sign,Papyrus,31" in shown
    assert ASS.splitlines()[-1] in shown


@needs_ffmpeg
@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_a_cue_that_begins_before_the_video_moves_nothing(tmp_path, suffix):
    video = write_media(tmp_path / "talk.mkv", silence(4), video=True)
    (file := tmp_path / "talk.ass").write_text(ASS)
    embed(video, file, copy := tmp_path / f"copy.{suffix}")
    cues = read_back(copy)
    assert (cues[0][0], cues[0][2], cues[-1][1]) == (0, "Early", 3)
