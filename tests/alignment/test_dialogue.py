from itertools import pairwise

import pytest

from tests.alignment.hearing import cues_at, heard, spans
from tests.media import TEXTS
from whisperapp.alignment.dialogue import read_turns
from whisperapp.alignment.words import align_to_words

TRAIN, (WALK, COLD) = TEXTS["short"], TEXTS["other"].replace(". ", ".|").split("|")


def lines(transcript):
    return [(segment.speaker, segment.text.strip()) for segment in transcript.segments]


@pytest.mark.parametrize(
    ("label", "name"),
    [
        ("ADA: ", "ADA"),
        ("Ada:", "Ada"),
        ("ADA:\r\n", "ADA"),
        ("\tAda :\t", "Ada"),
        ("Dr. Ada van Dam: ", "Dr. Ada van Dam"),
        ("speaker_01: ", "speaker_01"),
        ("Speaker\u00a01: ", "Speaker 1"),
        ("ADA (off screen): ", "ADA"),
        ("[00:01:05] Ada: ", "Ada"),
        ("Ada (01:05): ", "Ada"),
        ("**Ada:** ", "Ada"),
        (">> O'BRIEN: ", "O'BRIEN"),
        ("张伟：", "张伟"),
        ("Élodie\u00a0: ", "Élodie"),
    ],
)
def test_names_become_speakers_and_are_not_text(label, name):
    recording = heard(TRAIN, WALK, COLD)
    aligned = align_to_words(recording, f"\ufeff{label}{TRAIN}\r\nGrace: {WALK}\r\n{COLD}\r\n")
    assert lines(aligned) == [(name, TRAIN), ("Grace", WALK), ("Grace", COLD)]
    assert spans(aligned.segments) == pytest.approx(spans(recording.segments))
    assert not aligned.unaligned


@pytest.mark.parametrize(
    "script",
    [
        "We meet at 10:30 today.\nAt 11:15 we leave.",
        "See https://example.org\nOr https://example.com",
        "He said this: go home.\nShe had one answer: no.",
        "Title: The Train\n\nIt leaves.\n\nIt arrives.\n\nIt waits.",
    ],
)
def test_prose_with_colons_has_no_speakers(script):
    assert [turn.speaker for turn in read_turns(script)] == [None]


def test_a_label_that_is_spoken_stays_in_the_text():
    aligned = align_to_words(heard(TRAIN, f"warning {COLD}"), f"Ada: {TRAIN}\nWarning: {COLD}")
    assert lines(aligned) == [("Ada", TRAIN), ("Ada", f"Warning: {COLD}")]


def test_a_name_that_ends_the_line_before_is_still_a_name():
    aligned = align_to_words(heard(f"{TRAIN} Thanks Grace", COLD), f"Ada: {TRAIN} Thanks, Grace.\nGrace: {COLD}")
    assert lines(aligned)[-2:] == [("Ada", "Thanks, Grace."), ("Grace", COLD)]


def test_a_reply_that_was_not_heard_is_kept_with_a_doubt_but_a_direction_or_a_cut_speech_is_not():
    cut = "The committee will publish its quarterly budget on Friday, whatever the auditors may say."
    script = f"ADA: {TRAIN}\nGRACE: Mm, sure, yeah.\nADA: {WALK}\nGRACE: [laughs]\nALAN: {cut}\nAda: {COLD}"
    aligned = align_to_words(heard(TRAIN, WALK, COLD), script)
    assert lines(aligned) == [("ADA", TRAIN), ("GRACE", "Mm, sure, yeah."), ("ADA", WALK), ("ADA", COLD)]
    assert [segment.doubts for segment in aligned.segments] == [[], ["not heard"], [], []]
    assert aligned.unaligned == ["Mm, sure, yeah.", "[laughs]", cut]
    assert all(a.start <= b.start < b.end for a, b in pairwise(aligned.segments))


def test_speakers_that_were_told_apart_label_a_script_and_cues():
    recording = heard(TRAIN, "and we walked", COLD)
    for segment, speaker in zip(recording.segments, ["Speaker 1", "Speaker 2", "Speaker 1"], strict=True):
        segment.speaker = speaker
    texts = [TRAIN.rstrip("."), "and we walked.", COLD]
    expected = list(zip(["Speaker 1", "Speaker 2", "Speaker 1"], texts, strict=True))
    assert lines(align_to_words(recording, " ".join(texts))) == expected
    assert lines(align_to_words(recording, cues_at(spans(recording.segments) + 9, texts))) == expected
