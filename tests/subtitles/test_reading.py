import random
import re

import pytest

from whisperapp import AudioError, OptionError, Segment, Transcript
from whisperapp.subtitles import reading
from whisperapp.subtitles.formats import FORMATS
from whisperapp.subtitles.reading import Script, read_phrases, read_script, read_text
from whisperapp.transcript import Position, Run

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
SBV = """0:00:01.000,0:00:02.500
Café au lait,
please.

0:00:03.000,0:00:04.000
1984
"""
SUB = """{1}{1}50
{50}{125}{y:i}Café au lait,|please.
{150}{200}1984
"""
TTML = """<?xml version="1.0" encoding="UTF-8"?>
<!-- a note -->
<tt xmlns="http://www.w3.org/ns/ttml" xmlns:tts="http://www.w3.org/ns/ttml#styling" xml:lang="en-GB">
  <head><styling><style xml:id="a" tts:fontStyle="italic" style="b"/><style xml:id="b" style="a"/></styling></head>
  <body><div>
    <p begin="00:00:01.000" end="00:00:02.500"><span style="b">Café
       au lait,</span><br/>please.</p>
    <p begin="00:00:03.000" end="00:00:04.000">1984</p>
  </div></body>
</tt>
"""
FILES = {"srt": SRT, "vtt": VTT, "ass": ASS, "sbv": SBV, "sub": SUB, "ttml": TTML}
CUES = [(1.0, 2.5, " Café au lait,\nplease."), (3.0, 4.0, " 1984")]


def cues_in(path):
    return [(cue.start, cue.end, cue.text) for cue in read_script(path)]


def parsed(text, name="cues", **given):
    return Script.parse(text.encode(), name, **given)


def cues_of(text, **given):
    return [(cue.start, cue.end, cue.text) for cue in parsed(text, **given).transcript().segments]


@pytest.mark.parametrize("text", FILES.values(), ids=FILES)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r", "\r\r\n"])
def test_subtitles_are_read_however_they_were_saved_and_named(tmp_path, text, encoding, newline):
    (path := tmp_path / "cues.txt").write_bytes(text.replace("\n", newline).encode(encoding))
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
        SRT.replace("\n2\n", "\n2 "),
        SRT.replace("\n2\n", "\n\ufeff2\n\u200e"),
        *(SRT.replace("-->", arrow) for arrow in ("–>", "->", "—>", "-- >", "→")),
        SRT.replace(":0", ": 0"),
        SRT.replace(":", "：").replace(",0", "，0"),
        SRT.replace(",000", ":000"),
        SRT.replace("please.", "<v Ann><00:00:02.000><c.x>please.</c>"),
        SRT.replace("04,000", "04,000  X1:40 X2:600 Y1:20 Y2:50"),
        SRT.replace("04,000\n", "04,000 "),
        "A title\n\n" + SRT + "\x1a",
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


@pytest.mark.parametrize("numbers", [("", ""), ("1\n", ""), ("1\n", "2\n")])
def test_a_last_line_that_is_a_number_is_text(numbers):
    text = "{}00:01,000 --> 00:02,000\nIt was\n1984\n\n{}00:03,000 --> 00:04,000\n2\n".format(*numbers)
    assert cues_of(text) == [(1, 2, " It was\n1984"), (3, 4, " 2")]


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (SRT.replace("03,000 -->", "03,000 -"), 7),
        (SRT.replace("03,000 -->", "03,000"), 7),
        (SRT.replace("03,000 -->", "03,000 --&gt;"), 7),
        (SRT.replace("03,000 --> 00:00:04,000", "03,000"), 7),
        (SRT.replace("00:00:03,000", "OO:OO:O3,OOO"), 7),
        (SRT.replace("00:00:03,000", "00:03:500"), 7),
        (SRT.replace("00:00:03,000", "00:00:03:12"), 7),
        (SRT.replace("00:00:04,000", "00:00:04,-20"), 7),
        (SRT.replace("00:00:03,000 --> 00:00:04,000\n", "Then\n"), 7),
        (SRT.replace("\n\n2\n", " 2 "), 4),
        (SRT.replace("01,000 -->", "01,000 to"), 2),
        (SRT.replace("00:00:04", "9999:00:04"), 7),
        (VTT.replace("00:03.000 --> 00:04.000\n", ""), 12),
        (VTT.replace("03.000 -->", "03.000 -"), 13),
        (ASS.replace("0:00:04.00", "4 s"), 4),
        (ASS.replace("Sign,,0,0,0,,", ""), 4),
        (ASS.replace("Dialogue", "Dialog", 1), 4),
        (SBV.replace("03.000,", "03.000;"), 5),
        (SUB.replace("{200}", "200}"), 3),
        (SUB.replace(".\n", "."), 2),
        (TTML.replace("00:00:04.000", "soon"), 8),
        (TTML.replace(' end="00:00:04.000"', ""), 8),
        (TTML.replace("1984", "R&D"), 8),
        (TTML.replace("<!-- a note -->", '<!DOCTYPE tt [<!ENTITY e "x">]>').replace("1984", "&e;"), 8),
    ],
)
def test_a_cue_that_cannot_be_read_is_an_error_that_names_its_line(text, line):
    with pytest.raises(AudioError, match=f"^cues: line {line} "):
        cues_of(text)


@pytest.mark.parametrize("format", ["srt", "vtt", "ass", "sbv", "sub"])
def test_no_slip_in_a_timing_line_merges_or_drops_a_cue(format):
    text, draw, refused = FILES[format], random.Random(0), 0
    times = re.search(r"[\d:]+03[.,]\d+[ >,-]+[\d:]+04[.,]\d+|\{150\}\{200\}", text)
    for _ in range(400):
        at = draw.randrange(*times.span())
        slipped = text[:at] + draw.choice(["", *"0:,.-> O–\t\u200e"]) + text[min(at + draw.randrange(3), times.end()) :]
        try:
            texts = [cue[2] for cue in cues_of(slipped)]
        except AudioError as error:
            refused += "line" in str(error)
            continue
        assert len(texts) == 2, slipped
        assert CUES[0][2] in texts, slipped
    assert 0 < refused < 400


@pytest.mark.parametrize("text", FILES.values(), ids=FILES)
def test_a_damaged_file_is_refused_or_converts(text):
    draw, converted = random.Random(1), 0
    for _ in range(150):
        at, other = draw.randrange(len(text)), draw.randrange(len(text))
        try:
            script = parsed(text[:at] + text[other : other + draw.randrange(12)] + text[at + draw.randrange(12) :])
            transcript = script.transcript()
        except AudioError:
            continue
        converted += 1
        assert Transcript.from_dict(transcript.to_dict()) == transcript
        assert script.retimed([Segment(1, 2, "")] * len(transcript.segments))
        for format in set(FORMATS) - {"docx"}:
            transcript.render(format, highlight_words=True)
    assert converted > 10


def test_times_in_a_cues_text_are_text():
    text = "1\n00:01,000 --> 00:02,000\n10:30:15 on the clock,\n9:00 - 17:00 and A --> B\n"
    assert cues_of(text) == [(1, 2, " 10:30:15 on the clock,\n9:00 - 17:00 and A --> B")]
    assert cues_of(text + "9:00 → 17:00\n")[0][2].endswith("B\n9:00 → 17:00")
    quoted = Transcript([Segment(1, 2, " 00:00:03,000 --> 00:00:04,000")], None, 2, shaped=True)
    assert [len(cues_of(quoted.render(format))) for format in ("srt", "vtt")] == [1, 1]
    script = "Dialogue: a play\n\n00:00:05 Hello.\n<i>Enter</i>"
    assert parsed(script).content() == script


def test_a_cue_that_ends_before_it_starts_is_kept_with_a_warning():
    transcript = parsed(SRT.replace("04,000", "02,000")).transcript()
    assert (len(transcript.segments), transcript.warnings) == (2, ["the cue on line 7 ends before it starts"])


@pytest.mark.parametrize("format", FILES)
def test_negative_times_are_read(format):
    text = re.sub(r"(?<![\d:])(?=[0:]+:01[.,])|(?<=\n\{)(?=50)", "-", FILES[format])
    assert cues_of(text)[0][:2] == (-1, 2.5)


@pytest.mark.parametrize("format", sorted(FILES.keys() - {"sbv"}))
def test_italics_are_read(format):
    runs = parsed(FILES[format]).content()[0].runs
    assert [run.text for run in runs if run.italic] == ["Café au lait,"]


def test_youtubes_rolling_captions_are_read():
    text = "WEBVTT\nKind: captions\n\n00:01.000 --> 00:02.000\n \nso<00:00:01.500><c> then</c>\n\n"
    assert cues_of(text + "00:02.000 --> 00:02.010\nso then\n \n") == [(1, 2, " so then"), (2, 2.01, " so then")]


def test_ass_takes_looks_from_styles_and_follows_its_format_lines():
    text = r"""[Script Info]
PlayResX: 200
PlayResY: 100
[V4+ Styles]
Format: Name, Italic, Alignment
Style: Thought,-1,8
[Events]
Format: Start, End, Layer, Style, Text
Dialogue: 0:00:01.00,0:00:02.00,1,Thought,{\blur2\bord1\t(\b1)}a, {\i0}b {\r}c
Dialogue: 0:00:03.00,0:00:04.00,0,Default,{\an7\pos(50,10)}d
"""
    first, second = parsed(text).content()
    assert [(run.text, run.bold) for run in first.runs if run.italic] == [("a,", False), ("c", False)]
    assert (first.position, second.position) == (Position(8), Position(7, 0.25, 0.1))


def test_microdvd_needs_a_frame_rate_to_be_converted():
    text = "{25}{50}{Y:b}One|/two\n{75}{}Three\n{100}{125}Four\n"
    with pytest.raises(AudioError, match=r"cues counts in frames.*--frame-rate"):
        cues_of(text)
    assert cues_of(text, frame_rate=25) == [(1, 2, " One\ntwo"), (3, 4, " Three"), (4, 5, " Four")]
    assert parsed(text).content()[0].runs[-1] == Run("two", italic=True, bold=True)
    assert cues_of(SUB, frame_rate=25) == CUES
    assert cues_of(parsed(text).retimed([Segment(1001, 2002, "")] * 3))[0][:2] == pytest.approx((1001, 2002), abs=0.01)


@pytest.mark.parametrize(
    ("settings", "body", "times"),
    [
        ('ttp:tickRate="10000000"', '<p begin="15000000t" end="20000000t">A</p>', (1.5, 2)),
        ('ttp:frameRate="25"', '<p begin="00:00:01:05" dur="50f">A</p>', (1.2, 3.2)),
        ("", '<div begin="1m"><div><p begin="500ms" dur="1.5s">A</p></div></div>', (60.5, 62)),
        ("", '<div begin="2s" end="3s"><p>A</p></div>', (2, 3)),
        ("", '<p><span begin="1s" end="2s">A</span><span begin="2s" end="4s"> </span></p>', (1, 4)),
        ("", '<div timeContainer="seq"><p dur="2s"/><p begin="1s" dur="2s">A</p></div>', (3, 5)),
        (
            'ttp:timeBase="smpte" ttp:frameRateMultiplier="1000 1001" ttp:dropMode="dropNTSC"',
            '<p begin="00:00:10:00" end="01:00:00:00">A</p>',
            (10.01, 3599.996),
        ),
    ],
)
def test_ttml_has_many_ways_to_give_a_time(settings, body, times):
    names = 'xmlns="http://www.w3.org/2006/10/ttaf1" xmlns:ttp="http://www.w3.org/2006/10/ttaf1#parameter"'
    text = f"<tt {names} {settings}><body>{body}</body></tt>"
    assert cues_of(text) == [(*times, " A")]
    assert cues_of(parsed(text).retimed([Segment(70, 71.5, "")])) == [(70, 71.5, " A")]


def test_retiming_changes_the_times_and_nothing_else():
    cues = [Segment(11, 12.5, ""), Segment(13, 14, "")]
    assert parsed(SRT).retimed(cues) == SRT.replace("00:00:0", "00:00:1")
    assert parsed(VTT).retimed(cues) == VTT.replace("00:0", "00:00:1")
    moved = ASS.replace("0:00:0", "0:00:1").replace("Comment: 0,0:00:10.00,0:00:11", "Comment: 0,0:00:00.00,0:00:01")
    assert parsed(ASS).retimed(cues) == moved
    assert parsed(SBV).retimed(cues) == SBV.replace("0:00:0", "0:00:1")
    assert parsed(SUB).retimed(cues) == SUB.replace("{50}{125}", "{550}{625}").replace("{150}{200}", "{650}{700}")
    assert parsed(TTML).retimed(cues) == TTML.replace("00:00:0", "00:00:1")


@pytest.mark.parametrize("text", FILES.values(), ids=FILES)
def test_a_file_whose_times_are_right_stays_as_it_is(text):
    script = parsed(text := "\ufeff" + text.replace("\n", "\r\n"))
    assert script.retimed(script.content()) == text


@pytest.mark.parametrize("slip", [("\n2\n", "\n2 "), ("\n2\n", "\n2\n\u200e"), ("-->", "–>"), ("04,000\n", "04,000 ")])
def test_retiming_mends_a_timing_line_that_players_would_pass_over(slip):
    cues = [Segment(11, 12.5, ""), Segment(3, 4, "")]
    assert parsed(SRT.replace(*slip)).retimed(cues) == parsed(SRT).retimed(cues)


def test_word_times_move_with_their_cue():
    moved = parsed("WEBVTT\n\n00:01.000 --> 00:03.000\nso<00:02.000> then\n").retimed([Segment(10, 14, "")])
    assert moved.endswith("00:00:10.000 --> 00:00:14.000\nso<00:00:12.000> then\n")
