from dataclasses import replace
from itertools import accumulate, pairwise

import pytest

from tests.media import TEXTS
from tests.subtitles.making import ramble, said, transcript_of
from whisperapp import OptionError, Segment, Transcript, Word
from whisperapp.subtitles.breaks import Breaker
from whisperapp.subtitles.function_words import function_words
from whisperapp.subtitles.shaping import shape
from whisperapp.subtitles.style import Style
from whisperapp.text.languages import LANGUAGES

ENGLISH = [f" {word}" for word in TEXTS["long"].split()]
CHINESE = "我们 今天 在 北京 的 大学 里， 学习 了 很多 新 东西。 「你好」 因为 iPhone 非常 好！".split()


def cues_of(transcript, **style):
    return shape(transcript, Style.parse(**style))


def lines_of(transcript, **style):
    return [line for cue in cues_of(transcript, **style) for line in cue.lines]


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(("vocabulary", "language"), [(ENGLISH, "en"), (CHINESE, "zh")])
def test_any_speech_keeps_its_words_and_the_rules(seed, vocabulary, language):
    transcript = ramble(seed, vocabulary, language, speakers=(None,) if seed % 2 else ("A", "B"))
    given = [{}, {"max_line_count": 1}, {"max_line_count": 3, "max_line_width": 12}, {"max_duration": 3}][seed % 4]
    style = Style.parse(speaker_labels=False, **given)
    cues = shape(transcript, style)
    assert "".join("".join(cue.text for cue in cues).split()) == "".join(transcript.text.split())
    for cue in cues:
        assert len(cue.lines) <= style.max_line_count
        assert all(0 < len(line) <= style.line_width(language) and line == line.strip() for line in cue.lines)
        assert 0 <= cue.start < cue.end <= min(transcript.duration, cue.start + style.max_duration + 1e-9)
        assert -0.84 <= cue.start - cue.words[0].start <= 0.4
        assert all(after.start - word.end <= 2 for word, after in pairwise(cue.words))
    assert all(after.start - cue.end > 0.082 for cue, after in pairwise(cues))


@pytest.mark.parametrize("seed", range(6))
def test_ordinary_speech_gives_no_cue_too_brief_to_read(seed):
    assert all(cue.end - cue.start >= 5 / 6 for cue in cues_of(ramble(seed, ENGLISH)))


@pytest.mark.parametrize(("name", "language"), [("long", "en"), ("french", "fr"), ("german", "de")])
@pytest.mark.parametrize("width", [30, 37, 42])
def test_no_line_ends_on_an_article_or_preposition(name, language, width):
    lines = lines_of(transcript_of(said(TEXTS[name]), language=language), max_line_width=width)
    bound = {"a", "the", "of", "to", "in", "from", "la", "une", "de", "du", "des", "au", "das", "einer", "den", "mit"}
    assert len(lines) > 3
    assert not {line.split()[-1].lower() for line in lines} & bound


def test_cues_follow_sentences_and_lines_follow_clauses():
    text = (
        " When the railway arrived, many young families moved here. Nobody believed that the building could be saved."
    )
    assert [cue.lines for cue in cues_of(transcript_of(said(text)))] == [
        ["When the railway arrived,", "many young families moved here."],
        ["Nobody believed", "that the building could be saved."],
    ]


def test_a_subject_pronoun_stays_with_its_verb():
    lines = lines_of(transcript_of(said(" because it was the only warm place in town.")))
    assert lines[0].startswith("because it was")


def test_a_title_stays_with_its_name():
    lines = lines_of(transcript_of(said(" Yesterday they finally asked Dr. Okonkwo J. Smith many questions.")))
    assert any("Dr. Okonkwo" in line for line in lines)


def test_no_cue_spans_a_long_silence():
    first, second = cues_of(transcript_of(said(" And then the"), said(" door opened.", start=60)))
    assert (first.text, second.text) == ("And then the", "door opened.")
    assert first.end < 2
    assert second.start == 60


@pytest.mark.parametrize(("frame_rate", "gap"), [(None, 0.083), (50.0, 0.04), (1.0, 0.083), (90000.0, 0.083)])
def test_a_short_gap_closes_to_two_frames(frame_rate, gap):
    one = said(" The children needed somewhere to study in the winter.")
    two = said(" So the council added a second floor to the building.", start=one.end + 0.8)
    first, second = cues_of(transcript_of(one, two, frame_rate=frame_rate))
    assert second.start - first.end == pytest.approx(gap)


def test_a_last_short_word_comes_early_rather_than_outlast_the_recording():
    (cue,) = cues_of(Transcript([said(" Yes.", start=9.7)], "en", 10.0))
    assert (cue.start, cue.end) == (9.16, 10.0)


def test_speakers_never_share_a_cue_and_are_named_when_they_change():
    turns = [said(" Ready?", 0, speaker="Ann"), said(" Yes.", 1, speaker="Bo"), said(" Let us go.", 9, speaker="Bo")]
    assert lines_of(transcript_of(*turns)) == ["Ann: Ready?", "Bo: Yes.", "Let us go."]
    assert lines_of(transcript_of(*turns), speaker_labels=False) == ["Ready?", "Yes.", "Let us go."]


def test_an_interruption_is_shown_when_it_is_spoken():
    cues = cues_of(transcript_of(said(TEXTS["medium"], speaker="A"), said(" Really?", start=1, speaker="B")))
    assert [cue.start for cue in cues if cue.speaker == "B"] == [1]
    assert cues[0].end > 2


@pytest.mark.parametrize("seed", range(8))
def test_overlapping_channels_are_named_at_every_change_and_still_fit(seed):
    channels = [ramble(seed + 100 * n, ENGLISH, segments=6, speakers=(f"Channel {n}",)) for n in (1, 2)]
    cues = cues_of(transcript_of(*channels[0].segments, *channels[1].segments))
    assert sum(cue.end > after.start for cue, after in pairwise(cues)) > 1
    for before, cue in pairwise([None, *cues]):
        assert cue.text.startswith(f"{cue.speaker}: ") == (not before or before.speaker != cue.speaker)
        assert max(map(len, cue.lines)) <= 42


@pytest.mark.parametrize("width", range(4, 15))
@pytest.mark.parametrize(
    "words", ["今年 上半年 全国 房地产 开发 投资 同比 增长", "今年 上半年 全國 房地產 開發 投資 同比 增長"]
)
def test_chinese_breaks_only_between_words_however_it_was_timed(words, width):
    text = words.replace(" ", "")
    characters = [Word(character, at / 4, (at + 1) / 4, 1) for at, character in enumerate(text)]
    transcript = transcript_of(Segment(0, len(text) / 4, text, words=characters), language="zh")
    lines = lines_of(transcript, max_line_width=width)
    assert set(accumulate(map(len, lines))) <= set(accumulate(map(len, words.split())))


def test_sentences_without_marks_do_not_run_together():
    sentences = ["今天天气很好", "我们去公园散步", "你要不要一起来", "他说没有时间"]
    segments = [said(text, 1.5 * at, 1.5 / len(text), "zh", tokens=[1]) for at, text in enumerate(sentences)]
    transcript = transcript_of(*segments, language="zh")
    assert " ".join(lines_of(transcript)).split() == sentences
    assert transcript.render("txt") == " ".join(sentences) + "\n"

    first = said(" so that was more or less my main point")
    lines = lines_of(transcript_of(first, said(" We do have another plan for the spring and summer", first.end)))
    assert lines[0].endswith("point")


def test_words_that_settled_one_by_one_gain_no_spaces():
    segments = [said(text, 0.4 * at, 0.2, "zh") for at, text in enumerate(["今天", "天气", "很好"])]
    assert lines_of(transcript_of(*segments, language="zh")) == ["今天天气很好"]


def test_a_segment_without_word_times_is_still_shaped():
    cues = cues_of(transcript_of(Segment(10, 20, " " + TEXTS["medium"])))
    assert " ".join(line for cue in cues for line in cue.lines) == TEXTS["medium"]
    assert len(cues) > 1
    assert cues[0].start == 10
    assert all(len(line) <= 42 for cue in cues for line in cue.lines)


def test_corrected_text_wins_over_stale_words():
    assert lines_of(transcript_of(replace(said(" I sea you."), text=" I see you."))) == ["I see you."]


@pytest.mark.parametrize(
    ("language", "text", "width"),
    [
        (
            "ja",
            "動物は地球上のいたるところに生息しています。「地面を掘ったり」、海を泳ぎ回ったり、空を飛んだりします。",
            13,
        ),
        ("zh", "博贝克出生于克罗地亚首都萨格勒布，在为贝尔格莱德游击队足球俱乐部效力时成名。（他很高兴！）", 16),
        ("th", "สภาพอากาศเลวร้ายเป็นคำทั่วไปที่ใช้เรียกปรากฏการณ์สภาพอากาศที่เป็นอันตรายซึ่งอาจก่อให้เกิดความเสียหาย", 42),
    ],
)
@pytest.mark.parametrize("as_one_word", [False, True])
def test_scripts_without_spaces_break_without_gaining_any(language, text, width, as_one_word):
    segment = said(text, pace=0.12, language=language)
    if as_one_word:
        segment.words = [Word(text, 0, segment.end, 1)]
    lines = lines_of(transcript_of(segment, language=language))
    assert "".join(lines) == text
    assert all(
        len(line) <= width and line[0] not in "、。，！」）っั้่ิีำา" and line[-1] not in "「（เแโใไ" for line in lines
    )


def test_french_punctuation_stays_with_its_word():
    words = [Word(text, at, at + 0.3, 1) for at, text in enumerate([" Quoi", " ?", " «", " Bonjour", " !", " »"])]
    segment = Segment(0, 6, "".join(word.word for word in words), words=words)
    assert lines_of(transcript_of(segment, language="fr"), max_line_width=6) == ["Quoi ?", "« Bonjour ! »"]


def test_a_translation_is_shaped_as_english():
    transcript = transcript_of(said(TEXTS["short"], language="ja"), language="ja", options={"task": "translate"})
    assert max(map(len, lines_of(transcript))) > 13


def test_a_word_longer_than_a_line_stays_whole():
    word = "Donaudampfschifffahrtsgesellschaftskapitänsmütze"
    assert word in lines_of(transcript_of(said(f" Das ist die {word} von gestern."), language="de"))


def test_max_words_per_line_is_kept():
    assert {len(line.split()) for line in lines_of(transcript_of(said(TEXTS["medium"])), max_words_per_line=1)} == {1}


def test_kept_segments_keep_their_lines():
    segments = [Segment(1, 10, " - Who?\n- Me."), Segment(11, 12, " No")]
    cues = cues_of(transcript_of(*segments), keep_segments=True)
    assert [(cue.start, cue.lines) for cue in cues] == [(1, ["- Who?", "- Me."]), (11, ["No"])]
    assert cues[0].end >= 10


def test_work_grows_in_line_with_the_passage_even_when_all_times_are_equal(monkeypatch):
    looked_at, candidates = [], Breaker._candidates
    monkeypatch.setattr(Breaker, "_candidates", lambda *args: looked_at.append(candidates(*args)) or looked_at[-1])
    segment = Segment(0, 0, " a" * 1000, words=[Word(" a", 0, 0, 1)] * 1000)
    cues = cues_of(transcript_of(segment), max_line_width=100_000)
    assert max(map(len, looked_at)) <= 100
    assert sum(len(cue.words) for cue in cues) == 1000
    assert all(cue.start < cue.end <= after.start for cue, after in pairwise(cues))


def test_every_language_has_five_kinds_of_function_words_or_none():
    assert all(len(function_words(language)) == 5 for language in LANGUAGES)


@pytest.mark.parametrize("style", [{"max_line_width": 0}, {"min_duration": 9}, {"widht": 3}, {"linger": float("nan")}])
def test_an_unusable_style_is_refused(style):
    with pytest.raises(OptionError, match=next(iter(style))):
        Style.parse(**style)
