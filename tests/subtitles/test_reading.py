import pytest

from whisperapp import AudioError, OptionError
from whisperapp.subtitles import reading
from whisperapp.subtitles.cues import Cue
from whisperapp.subtitles.reading import Script, read_phrases, read_script, read_text

SRT = """1
00:00:01,000 --> 00:00:02,500
{\\an8}<i>Café au lait,</i>
please.

2
00:00:03,000 --> 00:00:04,000
1984
"""
VTT = """WEBVTT - a title

NOTE made by hand

first
00:01.000 --> 00:02.500 align:start
<v Ann><i>Caf&eacute; au lait,</i>
please.

NOTE between

second
00:03.000 --> 00:04.000
1984
"""
ASS = r"""[Script Info]
[Events]
Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text
Dialogue: 0,0:00:03.00,0:00:04.00,Sign,,0,0,0,,1984
Comment: 0,0:00:00.00,0:00:01.00,Default,,0,0,0,,not shown
Dialogue: 0,0:00:01.00,0:00:02.50,Default,Ann,0,0,0,,{\i1}Café au lait,{\i0}\Nplease.
Dialogue: 0,0:00:05.00,0:00:06.00,Default,,0,0,0,,{\p1}m 0 0 l 9 9{\p0}
"""
CUES = [(1.0, 2.5, " Café au lait,\nplease."), (3.0, 4.0, " 1984")]


def cues_in(path):
    return [(cue.start, cue.end, cue.text) for cue in read_script(path)]


@pytest.mark.parametrize("text", [SRT, VTT, ASS], ids=["srt", "vtt", "ass"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_subtitles_are_read_however_they_were_saved_and_named(tmp_path, text, encoding, newline):
    (path := tmp_path / "cues.txt").write_text(text, encoding, newline=newline)
    assert cues_in(path) == CUES


@pytest.mark.parametrize(
    "text",
    [
        "\n\n" + SRT.replace("\n\n", "\n\n\n") + "\n\n",
        SRT.replace("\n\n", "\n"),
        SRT.replace("\n", "\n\n"),
        SRT.replace("\n", " \n"),
        SRT.replace(",000", ".0").replace(" --> ", "-->"),
        SRT.replace("\n2\n", "\n").removeprefix("1\n"),
    ],
)
def test_untidy_srt_gives_the_same_cues(tmp_path, text):
    (path := tmp_path / "cues.srt").write_text(text, "utf-8")
    assert cues_in(path) == CUES


def test_a_legacy_encoding_is_named_rather_than_guessed(tmp_path):
    (path := tmp_path / "script.txt").write_text("Café", "cp1252")
    with pytest.raises(AudioError, match="--encoding"):
        read_text(path)
    with pytest.raises(OptionError, match="unknown encoding"):
        read_text(path, "klingon")
    assert read_script(path, "cp1252") == "Café"


def test_a_word_list_ignores_blank_lines_and_stray_spaces(tmp_path):
    (path := tmp_path / "names.txt").write_bytes("\ufeffOkonkwo \r\n\r\n  Smith,\tJr.\r\n".encode())
    assert read_phrases(path) == ["Okonkwo", "Smith, Jr."]


@pytest.mark.parametrize(
    ("text", "cause"),
    [(" \n", "is empty"), ("hello", "no subtitle cues"), (SRT.replace("03,000", "0x"), "cannot be read: 00:00:0x")],
)
def test_a_subtitle_file_that_cannot_be_read_says_why(tmp_path, text, cause):
    (path := tmp_path / "cues.srt").write_text(text, "utf-8")
    with pytest.raises(AudioError, match=cause):
        read_script(path)


def test_a_huge_file_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "MAX_BYTES", 10)
    (path := tmp_path / "script.txt").write_text("word " * 3)
    with pytest.raises(AudioError, match="too large"):
        read_text(path)


def test_retiming_changes_the_times_and_nothing_else():
    cues = [Cue(11, 12.5, [], []), Cue(13, 14, [], [])]
    assert Script("", SRT, "srt").retimed(cues) == SRT.replace("00:00:0", "00:00:1")
    assert Script("", VTT, "vtt").retimed(cues) == VTT.replace("00:0", "00:00:1")
    moved = ASS.replace("0:00:0", "0:00:1").replace("Comment: 0,0:00:10.00,0:00:11", "Comment: 0,0:00:00.00,0:00:01")
    assert Script("", ASS, "ass").retimed(cues) == moved
