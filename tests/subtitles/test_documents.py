import io

import docx
import pytest
from markdown_it import MarkdownIt

from tests.subtitles.making import said, transcript_of
from whisperapp import OptionError, OutputError, Segment, Transcript

TALK = transcript_of(
    said(" Shall we start?", 1, speaker="Speaker 1"),
    said(" I have one question.", 2, speaker="Speaker 1"),
    said(" Go on.", 3725.5, speaker="Speaker 2"),
    said(" Thank you.", 3727, speaker="Speaker 1"),
)
PARAGRAPHS = [
    "[00:00:01] Speaker 1: Shall we start? I have one question.",
    "[01:02:05] Speaker 2: Go on.",
    "[01:02:07] Speaker 1: Thank you.",
]
MARKUP = r"# *a* __b__ `c` ~~d~~ [e](f) ![g](h) <b>i</b> <x@y.z> &amp; \* | 1. </w:t> $j$"


def word_paragraphs(transcript, **style):
    return docx.Document(io.BytesIO(transcript.to_bytes("docx", **style))).paragraphs


def test_documents_have_a_paragraph_with_a_time_and_a_name_for_each_turn():
    assert TALK.render("md").replace("**", "") == "\n\n".join(PARAGRAPHS) + "\n"
    assert "] **Speaker 2:** Go on." in TALK.render("md")
    paragraphs = word_paragraphs(TALK)
    assert [paragraph.text for paragraph in paragraphs] == PARAGRAPHS
    assert [(run.style.name, run.style.font.bold) for run in paragraphs[0].runs[:2]] == [
        ("Time", None),
        ("Speaker", True),
    ]


def test_names_can_be_left_out():
    assert "Speaker" not in TALK.render("md", speaker_labels=False)
    assert word_paragraphs(TALK, speaker_labels=False)[1].text == "[01:02:05] Go on."


def test_text_and_names_stay_text_in_documents():
    transcript = transcript_of(Segment(0, 1, f" {MARKUP}\n\n- \0\ud800z", speaker=MARKUP, language='"\0<'))
    shown = f"[00:00:00] {MARKUP}: {MARKUP} - z"
    assert [paragraph.text for paragraph in word_paragraphs(transcript)] == [shown]
    _, inline, _ = MarkdownIt().enable(["strikethrough", "table"]).parse(transcript.render("md"))
    assert [token.type for token in inline.children if token.type != "text"] == ["strong_open", "strong_close"]
    assert "".join(token.content for token in inline.children) == shown


def test_a_right_to_left_paragraph_is_marked_for_word():
    (paragraph,) = word_paragraphs(transcript_of(said(" שלום עולם."), language="he"))
    assert paragraph.runs[-1].font.rtl
    assert "<w:bidi/>" in paragraph.paragraph_format.element.xml


def test_docx_is_saved_but_is_not_text(tmp_path):
    TALK.save(path := tmp_path / "talk.docx")
    assert docx.Document(path).core_properties.author == ""
    with pytest.raises(OutputError, match="to_bytes"):
        TALK.render("docx")


def test_a_cues_line_break_is_not_kept_in_a_paragraph():
    cues = [Segment(0, 2, " one\ntwo"), Segment(20, 22, " 今年\n上半年")]
    assert Transcript(cues, None, 22, shaped=True).render("txt") == "one two\n\n今年上半年\n"


def test_rttm_has_ten_fields_whatever_the_names(tmp_path):
    segments = [Segment(0.5, 2.25, " Hi", speaker="Ada\nKing Noel"), Segment(3, 4, " Ho")]
    transcript_of(*segments).save(path := tmp_path / "my talk.rttm")
    assert path.read_text().splitlines() == [
        "SPEAKER my_talk 1 0.500 1.750 <NA> <NA> Ada_King_Noel <NA> <NA>",
        "SPEAKER my_talk 1 3.000 1.000 <NA> <NA> <NA> <NA> <NA>",
    ]


@pytest.mark.parametrize(
    ("names", "speakers"),
    [
        (["Ada", "Grace"], ["Ada", "Grace"]),
        (["Ada"], ["Ada", "Speaker 2"]),
        ({"Speaker 2": "Grace"}, ["Speaker 1", "Grace"]),
        ({"Speaker 1": "Speaker 2", "Speaker 2": "Speaker 1"}, ["Speaker 2", "Speaker 1"]),
        (["Ada", "Ada"], ["Ada"]),
    ],
)
def test_speakers_are_renamed_in_a_copy(names, speakers):
    assert TALK.rename_speakers(names).speakers == speakers
    assert TALK.speakers == ["Speaker 1", "Speaker 2"]


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ({"Bo": "Ada"}, "no speaker is called 'Bo'"),
        (["A", "B", "C"], "too many"),
        ([" "], "no name"),
        ("Ada", "a list"),
    ],
)
def test_names_that_fit_no_speaker_are_refused(names, cause):
    with pytest.raises(OptionError, match=cause):
        TALK.rename_speakers(names)


@pytest.mark.parametrize("format", ["json", "vtt", "ass", "ttml"])
def test_speakers_are_renamed_in_a_saved_file(tmp_path, format):
    TALK.save(path := tmp_path / f"talk.{format}")
    renamed = Transcript.load(path).rename_speakers(["Ada", "Grace"])
    assert "\nGrace: Go on.\n" in renamed.render("srt")
    assert "Speaker" not in renamed.render(format)
