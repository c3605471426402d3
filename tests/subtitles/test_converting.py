"""One format into another, and cues that are edited and written again."""

import random
import re
from dataclasses import replace

import pysubs2
import pytest

from tests.media import TEXTS
from tests.subtitles.making import needs_ffmpeg, ramble, read_back, said, transcript_of
from whisperapp import Segment, Transcript
from whisperapp.subtitles.formats import SUBTITLE_FORMATS
from whisperapp.subtitles.markup import looks_of, with_looks
from whisperapp.subtitles.reading import Script
from whisperapp.transcript import Position, Run

ENGLISH = [f" {word}" for word in TEXTS["long"].split()]
CHINESE = "我们 今天 在 北京 的 大学 里， 学习 了 很多 新 东西。 iPhone".split()
STYLED = """1
00:00:01,000 --> 00:00:01,300
{\\an8}<i>A line that is far too long for any of the usual limits,
<b>and</b> two</i>
more <font color="#ffff00">lines</font>

2
00:00:01,100 --> 00:00:29,200
Plain

"""


def loaded(text, **given):
    return Script.parse(text.encode(), "file", **given).transcript()


def cues_of(transcript):
    return [(cue.start, cue.end, cue.text, looks_of(cue.runs), cue.position) for cue in transcript.segments]


@pytest.mark.parametrize("format", [*SUBTITLE_FORMATS, "json"])
def test_times_lines_italics_and_positions_survive_each_format(format):
    assert loaded(loaded(STYLED).render(format)).render("srt") == STYLED


@pytest.mark.parametrize(
    ("format", "spelt"),
    [
        ("vtt", "01.300 line:0\n<i>A line"),
        ("vtt", "more <c.yellow>lines</c>"),
        ("ass", r",,{\an8}{\i1}A line"),
        ("ass", r"{\i0}\Nmore {\c&H00FFFF&}lines{\c}"),
        ("ttml", 'tts:origin="10% 10%" tts:extent="80% 80%" tts:textAlign="center" tts:displayAlign="before"'),
        ("ttml", '<span tts:fontStyle="italic" tts:fontWeight="bold">and</span>'),
    ],
)
def test_each_format_spells_markup_in_its_own_way(format, spelt):
    assert spelt in loaded(STYLED).render(format)


@pytest.mark.parametrize("format", SUBTITLE_FORMATS)
def test_another_library_reads_what_we_write(format):
    found = pysubs2.SSAFile.from_string(loaded(STYLED).render(format), format)
    assert [(event.start, event.end, event.plaintext) for event in found] == [
        (1000, 1300, "A line that is far too long for any of the usual limits,\nand two\nmore lines"),
        (1100, 29200, "Plain"),
    ]


@needs_ffmpeg
@pytest.mark.parametrize(
    "text",
    [
        "0:00:01.000,0:00:02.500\nOne\ntwo\n\n0:00:03.000,0:00:04.000\n1984\n",
        "{1}{1}25\n{25}{50}One|two\n{75}{100}{y:i}A\n{125}{150}B\n",
    ],
    ids=["sbv", "sub"],
)
def test_we_read_what_ffmpeg_reads(tmp_path, text):
    (path := tmp_path / "cues.sub").write_text(text)
    assert [(cue.start, cue.end, cue.text.strip()) for cue in Transcript.load(path).segments] == read_back(path)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("format", SUBTITLE_FORMATS)
def test_any_markup_comes_back(seed, format):
    draw, cues = random.Random(seed), []
    for at in range(40):
        text = " " + "\n".join(" ".join(draw.choices(["a", "bé", "1984", "x>y", "R&D"], k=2)) for _ in range(2))
        looks = [Run("", *draw.choices([False, True], k=3), color=draw.choice([None, "#ff0000"])) for _ in range(3)]
        exact = draw.choices([0.025, 0.25, 0.625, 0.975], k=2) if format != "srt" and at % 2 else []
        position = Position(draw.randint(1, 9), *exact)
        runs = with_looks(text, draw.choices(looks, k=len("".join(text.split()))))
        cues.append(Segment(at, at + 1.5, text, runs=runs, position=None if position == Position() else position))
    transcript = Transcript(cues, None, 41, shaped=True)
    assert cues_of(loaded(transcript.render(format))) == cues_of(transcript)


def test_an_exact_place_becomes_the_nearest_that_srt_has():
    vtt = "WEBVTT\n\n00:01.000 --> 00:02.000 line:{}%\nHi\n"
    assert [loaded(vtt.format(line)).render("srt").split("\n")[2] for line in (5, 85)] == [r"{\an8}Hi", "Hi"]


def test_a_negative_time_becomes_zero_where_it_cannot_be_written():
    transcript = loaded("1\n-00:00:00,780 --> 00:00:00,920\nEarly\n")
    assert Transcript.from_dict(transcript.to_dict()).segments[0].start == -0.78
    assert "00:00:00.000 --> 00:00:00.920" in transcript.render("vtt")
    assert "\n0\t920\tEarly" in transcript.render("tsv")


def test_a_layout_setting_reshapes_a_file_and_its_italics_follow_their_words():
    cues = loaded(loaded(STYLED.replace("01,300", "09,000")).render("srt", max_line_width=20)).segments
    assert max(len(line.strip()) for cue in cues for line in cue.text.split("\n")) <= 20
    italic = " ".join(run.text for cue in cues for run in cue.runs if run.italic)
    assert " ".join(italic.split()) == "A line that is far too long for any of the usual limits, and two"
    assert {cue.position for cue in cues if "Plain" not in cue.text} == {Position(8)}


def test_a_timing_setting_changes_times_and_no_lines():
    first, _ = loaded(loaded(STYLED.replace("01,100", "20,000")).render("srt", min_duration=6)).segments
    assert first.end - first.start >= 6
    assert first.text == loaded(STYLED).segments[0].text


def test_italics_follow_a_correction():
    transcript = loaded("00:01,000 --> 00:02,000\nI sea <i>the Titanik</i> now\n")
    transcript.segments[0].text = " Yes, I see the old\nTitanic now"
    assert "\nYes, I see <i>the old\nTitanic</i> now\n" in transcript.render("srt")


def test_speakers_that_a_file_did_not_show_are_not_added_to_its_text():
    transcript = loaded("WEBVTT\n\n00:01.000 --> 00:02.000\n<v Ann>Hi\n\n00:03.000 --> 00:04.000\n<v Bo>Ho\n")
    assert "Ann" not in transcript.render("srt")
    assert transcript.render("txt") == "Ann: Hi\n\nBo: Ho\n"


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("vocabulary", "language"), [(ENGLISH, "en"), (CHINESE, "zh")])
def test_the_cues_to_edit_are_those_that_would_be_written(seed, vocabulary, language):
    transcript = ramble(seed, vocabulary, language, speakers=("Ada", "Grace"))
    cues = Transcript.from_dict(transcript.as_cues(max_line_count=3).to_dict())
    assert all("".join(word.word for word in cue.words) == cue.text for cue in cues.segments)
    assert not any("Ada" in cue.text for cue in cues.segments)
    for format in SUBTITLE_FORMATS:
        assert cues.render(format) == transcript.render(format, max_line_count=3)
    assert cues.as_cues() == cues


def test_an_edited_cue_is_written_as_it_was_typed():
    cues = transcript_of(
        said(" Good morning.", 27, speaker="A", doubts=["loop"]), said(" Hi.", 40, speaker="B")
    ).as_cues()
    assert [cue.doubts for cue in cues.segments] == [["loop"], []]
    cues.segments[0] = replace(cues.segments[0], end=29.2, text="Good\nevening.", speaker="C")
    cues.segments.append(Segment(1, 1.1, "First", speaker="C"))
    assert cues.render("srt", keep_segments=True, max_line_width=5).startswith(
        "1\n00:00:01,000 --> 00:00:01,100\nC: First\n\n2\n00:00:27,000 --> 00:00:29,200\nGood\nevening.\n\n"
    )


@pytest.mark.parametrize(("start", "end"), [(10, 10), (0.3, 0.3), (-0.3, -0.3), (-1, 0), (0.5, 0), (0, -0.5), (20, 22)])
def test_an_edited_json_gives_the_same_times_in_every_format(start, end):
    data = transcript_of(said(" Hello and welcome to you all.", 2), said(" The other one.", 8)).to_dict()
    segment = data["segments"][0]
    segment["start"], segment["end"] = times = round(segment["start"] + start, 2), round(segment["end"] + end, 2)
    transcript, index = Transcript.from_dict(data), int(start > 8)
    for format in SUBTITLE_FORMATS:
        cue = loaded(transcript.render(format, linger=0, reading_speed=99)).segments[index]
        assert (cue.start, cue.end) == pytest.approx(times)
    assert transcript.render("tsv").split("\n")[index + 1].startswith(f"{times[0] * 1000:.0f}\t{times[1] * 1000:.0f}")
    assert f" {times[0]:.3f} {times[1] - times[0]:.3f} " in transcript.render("rttm").split("\n")[index]
    assert re.findall("Hello|other", transcript.render("txt")).index("Hello") == index
