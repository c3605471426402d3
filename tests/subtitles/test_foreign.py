import json
import math

import pytest

from whisperapp import AudioError, Transcript


def words_of(segment):
    return [(word.word, word.start, word.end, word.probability) for word in segment.words]


def test_whisperx_opens_with_its_speakers_scores_and_untimed_words():
    words = [
        {"word": "Take", "start": 0.5, "end": 1.0, "score": 0.75, "speaker": "SPEAKER_01"},
        {"word": "66"},
        {"word": "west.", "start": 1.5, "end": 2.0, "score": math.nan},
    ]
    segments = [
        {"start": 0.5, "end": 2.0, "text": " Take 66 west.", "speaker": "SPEAKER_01", "words": words},
        {"start": 4, "end": 5, "text": "1984", "speaker": "SPEAKER_00", "words": [{"word": "1984"}]},
    ]
    transcript = Transcript.from_dict({"segments": segments, "language": "en"})
    assert words_of(transcript.segments[0]) == [(" Take", 0.5, 1, 0.75), (" 66", 1, 1.5, 0), (" west.", 1.5, 2, 0)]
    assert transcript.text == "Take 66 west. 1984"
    assert "00:00:04,000 --> 00:00:05,000\nSPEAKER_00: 1984" in transcript.render("srt")


def test_whisperx_characters_become_words():
    words = [{"word": each, "start": at, "end": at + 1, "score": 1} for at, each in enumerate("今年上半年")]
    data = {"segments": [{"start": 0, "end": 5, "text": "今年上半年", "words": words}], "language": "zh"}
    assert [word[:3] for word in words_of(Transcript.from_dict(data).segments[0])] == [("今年", 0, 2), ("上半年", 2, 5)]


def token(text, start, end):
    return {"text": text, "offsets": {"from": start, "to": end}, "id": 1, "p": 0.5}


def test_whisper_cpp_opens_even_with_a_character_split_between_tokens(tmp_path):
    tokens = [
        ("[_BEG_]", 0, 0),
        (" Good", 0, 400),
        (" caf", 400, 700),
        ("@", 700, 800),
        ("#", 800, 900),
        (".", 900, 1000),
    ]
    segments = [
        token(" Good café.", 0, 1000) | {"tokens": [token(*each) for each in [*tokens, ("[_TT_50]", 1000, 1000)]]},
        token(" Yes.", 2000, 2500) | {"speaker": "1"},
    ]
    data = {"systeminfo": "", "params": {"translate": True}, "result": {"language": "fr"}, "transcription": segments}
    text = json.dumps(data, indent="\t", ensure_ascii=False).encode()
    (path := tmp_path / "talk.json").write_bytes(text.replace(b"@", b"\xc3").replace(b"#", b"\xa9"))
    transcript = Transcript.load(path)
    assert [word[:3] for word in words_of(transcript.segments[0])] == [(" Good", 0, 0.4), (" café.", 0.4, 1)]
    assert [(each.start, each.end, each.speaker) for each in transcript.segments] == [
        (0, 1, None),
        (2, 2.5, "Speaker 1"),
    ]
    assert (transcript.language, transcript.language_of()) == ("fr", "en")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ({"transcription": [{"text": "Hi"}]}, "whisper.cpp: 'offsets' is missing"),
        ({"transcription": 3}, "wrong kind"),
        ({"segments": [{"words": [{"word": "Hi", "start": "0"}]}]}, "whisperX"),
    ],
)
def test_damaged_json_of_another_program_is_refused(data, cause):
    with pytest.raises(AudioError, match=cause):
        Transcript.from_dict(data)
