import csv
import io
import os
import re
import unicodedata

import pytest

from tests.media import TEXTS
from tests.subtitles.making import needs_ffmpeg, ramble, read_back, said, transcript_of
from whisperapp import OutputError, Segment, Transcript
from whisperapp.subtitles.files import atomic_path
from whisperapp.subtitles.formats import FORMATS, SUBTITLE_FORMATS
from whisperapp.subtitles.reading import read_script
from whisperapp.subtitles.shaping import shape
from whisperapp.subtitles.style import Style

FFMPEG_READS = ("srt", "vtt", "ass")
MARKUP = [
    f" {word}"
    for word in r"""<b>bold</b> <i> </u> <font color="red"> a<b x>y --> ---> &amp; &lt; AT&T {\an8} {y:i} {note} }
    \N \n \h C:\new 00:00:01,000 <00:00:01.000> 17 NOTE WEBVTT Dialogue: a,b,c =1+1 "quoted"
    é 日本語 שלום""".split()
] + [" two\n\nlines", " tab\there", " nul\0"]


def visible(text):
    """Full-width twins count as what they stand for, and FFmpeg's own escapes in decoded text are undone."""
    return unicodedata.normalize("NFKC", re.sub(r"\\(?=[{}])|\u2060", "", text))


@needs_ffmpeg
@pytest.mark.parametrize("format", FFMPEG_READS)
@pytest.mark.parametrize("speakers", [(None,), ("<b>A,\n-->", "{B}")])
def test_ffmpeg_reads_back_text_full_of_markup(tmp_path, format, speakers):
    # Old FFmpeg turns WebVTT's backslashes into markup of its own as it decodes them.
    vocabulary = [word for word in MARKUP if format != "vtt" or "\\" not in word]
    transcript = ramble(1, vocabulary, speakers=speakers)
    style = {"speaker_labels": format != "vtt"}
    transcript.save(path := tmp_path / f"talk.{format}", **style)
    cues, found = shape(transcript, Style(**style)), read_back(path)
    assert [visible(text) for _, _, text in found] == [cue.text for cue in cues]
    assert [time for cue in found for time in cue[:2]] == pytest.approx(
        [time for cue in cues for time in (cue.start, cue.end)], abs=0.0051
    )


@needs_ffmpeg
@pytest.mark.parametrize("format", FFMPEG_READS)
def test_ffmpeg_sees_the_same_text_when_words_are_highlighted(tmp_path, format):
    transcript = transcript_of(said(" If a<b & b>c then " + TEXTS["medium"]))
    transcript.save(path := tmp_path / f"talk.{format}", highlight_words=True)
    texts = [visible(text) for _, _, text in read_back(path)]
    assert list(dict.fromkeys(texts)) == [cue.text for cue in shape(transcript, Style())]


@pytest.mark.parametrize("format", SUBTITLE_FORMATS)
@pytest.mark.parametrize("seed", range(3))
def test_our_own_reader_gets_the_text_back(tmp_path, format, seed):
    transcript = ramble(seed, MARKUP)
    transcript.save(path := tmp_path / f"talk.{format}")
    texts = [unicodedata.normalize("NFKC", cue.text.strip()) for cue in read_script(path)]
    assert texts == [cue.text for cue in shape(transcript, Style())]


def test_each_subtitle_format_is_written_exactly():
    transcript = transcript_of(said(" Tom & Jerry <3", start=3661.5, pace=0.1))
    assert transcript.render("srt") == "1\n01:01:01,500 --> 01:01:03,500\nTom & Jerry ＜3\n\n"
    assert transcript.render("vtt") == "WEBVTT\n\n01:01:01.500 --> 01:01:03.500\nTom &amp; Jerry &lt;3\n\n"
    assert transcript.render("ass").endswith("\nDialogue: 0,1:01:01.50,1:01:03.50,Default,,0,0,0,,Tom & Jerry <3\n")


def test_each_format_highlights_in_its_own_way():
    transcript = transcript_of(said(" Good day", start=1, pace=0.1))
    srt, vtt, ass, ttml = (transcript.render(format, highlight_words=True) for format in SUBTITLE_FORMATS)
    assert (
        srt
        == "1\n00:00:01,000 --> 00:00:01,500\n<u>Good</u> day\n\n2\n00:00:01,500 --> 00:00:02,400\nGood <u>day</u>\n\n"
    )
    assert vtt.endswith("\nGood <00:00:01.500>day\n\n")
    assert ass.endswith(r",,{\k50}Good {\k90}day" + "\n")
    assert '<span><set begin="00:00:00.500" end="00:00:01.400" tts:color="yellow"/>day</span>' in ttml


def test_a_label_that_repeats_the_first_word_is_not_highlighted():
    transcript = transcript_of(said(" Ann here", speaker="Ann"), said(" Hi", start=5, speaker="Bo"))
    assert "\nAnn: <u>Ann</u> here\n" in transcript.render("srt", highlight_words=True)


@pytest.mark.parametrize("seed", range(5))
def test_webvtt_word_times_rise_strictly_inside_their_cue(seed):
    blocks = ramble(seed, MARKUP).render("vtt", highlight_words=True).split("\n\n")[1:-1]
    for block in blocks:
        start, end = block.split("\n")[0].split(" --> ")
        times = [start, *re.findall(r"<([\d:.]+)>", block), end]
        assert times == sorted(set(times))
    assert sum(block.count("<") for block in blocks) > len(blocks)


def test_a_spreadsheet_finds_no_formula_in_tsv():
    texts = [" =1+1", " +44", " -x", " @SUM(A1)", ' "=2"', " a\tb\n=c"]
    transcript = transcript_of(*(Segment(at, at + 0.5, text, speaker="=A") for at, text in enumerate(texts)))
    header, *rows = csv.reader(io.StringIO(transcript.render("tsv")), "excel-tab")
    assert header == ["start", "end", "text", "speaker"]
    assert rows[1] == ["1000", "1500", "'+44", "'=A"]
    assert [row[2] for row in rows] == ["'=1+1", "'+44", "'-x", "'@SUM(A1)", '"=2"', "a b =c"]


def test_plain_text_has_a_paragraph_for_each_long_pause_and_speaker():
    said_by = [(" One.", 0, "A"), (" Two.", 1, "A"), (" Three.", 5, "A"), (" Four.", 6, "B")]
    transcript = transcript_of(*(said(text, start, speaker=speaker) for text, start, speaker in said_by))
    assert transcript.render("txt") == "A: One. Two.\n\nThree.\n\nB: Four.\n"


def test_an_unbroken_lecture_still_gets_paragraphs():
    transcript = transcript_of(*(Segment(at, at + 1, " " + TEXTS["short"]) for at in range(100)))
    paragraphs = transcript.render("txt").split("\n\n")
    assert " ".join(paragraphs).strip() == transcript.text
    assert max(map(len, paragraphs)) < 1000


def test_right_to_left_text_is_marked_only_on_request():
    transcript = transcript_of(said(" שלום עולם."), language="he")
    assert "\nשלום עולם.\n" in transcript.render("srt")
    assert "\n\u200fשלום עולם.\u200f\n" in transcript.render("srt", direction_marks=True)


@pytest.mark.parametrize("format", FORMATS)
def test_a_recording_without_speech_gives_a_file_without_cues(tmp_path, format):
    Transcript([], None, 3.0).save(path := tmp_path / f"quiet.{format.upper()}")
    assert not re.search(b"-->|Dialogue|<p ", path.read_bytes())


def test_an_unknown_suffix_or_a_bad_place_is_a_clear_error(tmp_path):
    transcript = transcript_of(said(" Hi"))
    with pytest.raises(OutputError, match=r"end it in \.srt"):
        transcript.save(tmp_path / "talk.pdf")
    (tmp_path / "talk.srt").mkdir()
    with pytest.raises(OutputError, match="cannot write"):
        transcript.save(tmp_path / "talk.srt")
    assert os.listdir(tmp_path) == ["talk.srt"]


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (path := tmp_path / "talk.srt").write_text("corrected")
    with pytest.raises(KeyboardInterrupt), atomic_path(path) as partial:
        partial.write_text("half")
        raise KeyboardInterrupt
    assert [each.read_text() for each in tmp_path.iterdir()] == ["corrected"]


def test_a_new_file_has_ordinary_permissions_and_a_replaced_one_keeps_its_own(tmp_path):
    (plain := tmp_path / "plain").touch()
    transcript_of(said(" Hi")).save(path := tmp_path / "talk.srt")
    assert path.stat().st_mode == plain.stat().st_mode
    path.chmod(0o600)
    transcript_of(said(" Ho")).save(path)
    assert path.stat().st_mode & 0o777 == 0o600
