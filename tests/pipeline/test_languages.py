"""Recordings that change language, and those that only seem to."""

import numpy as np
import pytest

from tests.media import RATE, TEXTS, silence, speech, wer
from whisperapp import Segment
from whisperapp.engine.sequence import FirstTokenProbs
from whisperapp.pipeline.chinese import ChineseScript
from whisperapp.pipeline.decoder import WindowDecoder
from whisperapp.pipeline.rewriting import respelled
from whisperapp.text.words import split_words
from whisperapp.transcript import Word


def joined(*names, pause=0.6):
    return np.concatenate([part for name in names for part in (speech(name), silence(pause))])


def text_in(language, transcript):
    return "".join(segment.text for segment in transcript.segments if segment.language == language)


@pytest.mark.parametrize(
    ("name", "language", "words", "pause"), [("french", "fr", "petite ville", 0.6), ("german", "de", "Leben", 5)]
)
def test_a_second_language_is_written_in_that_language_by_default(tiny, name, language, words, pause):
    transcript = tiny.transcribe(joined("medium", name, pause=pause))
    assert wer(TEXTS["medium"], text_in("en", transcript)) < 0.1
    assert words in text_in(language, transcript)


def test_a_given_language_holds(tiny):
    transcript = tiny.transcribe(joined("medium", "german", pause=5), language="en", temperature=0)
    assert {segment.language for segment in transcript.segments} == {"en"}


def test_a_short_reply_does_not_change_the_language(tiny):
    transcript = tiny.transcribe(joined("german", "thanks", "german", pause=5))
    assert {segment.language for segment in transcript.segments} == {"de"}


def add_accent(tiny, monkeypatch, after, **shares):
    """Windows that start after this second sound like these languages, by these shares of the probability."""
    classify = WindowDecoder._classify
    accent = np.array([shares.get(code, 0) for code in tiny.tokenizer.languages])

    async def accented(decoder):
        languages = await classify(decoder)
        if decoder.window.start > after:
            languages = (1 - accent.sum()) * languages + accent
            decoder.first = FirstTokenProbs(0.0, languages)
        return languages

    monkeypatch.setattr(WindowDecoder, "_classify", accented)


@pytest.mark.parametrize("probability", [0.8, 0.99])
def test_an_accent_that_sounds_like_another_language_does_not_change_it(tiny, monkeypatch, probability):
    add_accent(tiny, monkeypatch, after=10, cy=probability)
    transcript = tiny.transcribe(joined("medium", "other", pause=5))
    assert wer(f"{TEXTS['medium']} {TEXTS['other']}", text_in("en", transcript)) < 0.1


def test_a_doubtful_return_to_a_known_language_is_checked_by_reading_it(tiny, monkeypatch):
    audio = joined("french", "medium", "other", pause=5)
    add_accent(tiny, monkeypatch, after=(len(audio) - len(speech("other"))) / RATE - 7, fr=0.7, cy=0.2)
    transcript = tiny.transcribe(audio)
    assert "Bonjour" in text_in("fr", transcript)
    assert wer(f"{TEXTS['medium']} {TEXTS['other']}", text_in("en", transcript)) < 0.1


def test_with_multilingual_a_language_that_is_clearly_heard_need_not_read_better(tiny):
    assert "Bonjour" in text_in("fr", tiny.transcribe(joined("medium", "french", "short"), multilingual=True))


@pytest.mark.parametrize("name", ["medium", "french"])
def test_multilingual_changes_nothing_in_a_recording_with_one_language(tiny, name):
    assert tiny.transcribe(speech(name), multilingual=True).segments == tiny.transcribe(speech(name)).segments


def spoken(text, tokenizer, language="zh"):
    tokens = [tokenizer.first_timestamp, *tokenizer.encode(text), tokenizer.first_timestamp + 50]
    words = [Word(word, index, index + 1, 0.9) for index, word in enumerate(split_words(text, language))]
    return Segment(0, len(words), text, language=language, words=words, tokens=tokens, logprobs=[-0.1] * len(tokens))


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        (None, ["你好", "这里的学生很多", "他们的头发很长", "後で東京へ"]),
        ("Hant", ["你好", "這裡的學生很多", "他們的頭髮很長", "後で東京へ"]),
    ],
)
def test_chinese_keeps_the_script_asked_for_or_else_its_first(tiny, asked, expected):
    stage, tokenizer = ChineseScript(asked, tiny.tokenizer), tiny.tokenizer
    heard = [
        *(spoken(text, tokenizer) for text in ("你好", "这里的学生很多", "他們的頭髮很長")),
        spoken("後で東京へ", tokenizer, "ja"),
    ]
    segments = [segment for each in heard for segment in stage.feed(None, [each])]
    assert [segment.text for segment in segments] == expected
    assert ["".join(word.word for word in segment.words) for segment in segments] == expected
    assert [tokenizer.decode(segment.tokens) for segment in segments] == expected


@pytest.mark.parametrize(("language", "text"), [("zh-CN", "这个问题"), ("zh-TW", "這個問題"), ("zh-HK", "這個問題")])
def test_a_language_tag_names_the_script(tiny, language, text):
    forced = dict(enumerate([*tiny.tokenizer.encode("這个问題"), tiny.tokenizer.end_of_text]))
    transcript = tiny.transcribe(speech("thanks"), language=language, forced_tokens=forced, without_timestamps=True)
    assert transcript.text == text


def test_a_word_banned_in_one_script_does_not_come_back_through_the_other(tiny):
    bias = dict.fromkeys(tiny.tokenizer.encode("問題"), 50)
    options = {"language": "zh-CN", "token_bias": bias, "max_new_tokens": 6, "temperature": 0}
    assert "问题" in tiny.transcribe(speech("short"), **options).text
    assert "问题" not in tiny.transcribe(speech("short"), banned_words="问题", **options).text


def test_respelling_keeps_a_score_for_each_token(tiny):
    segment = respelled(spoken(" We left.", tiny.tokenizer, "en"), " We left, ", tiny.tokenizer)
    assert len(segment.logprobs) == len(segment.tokens)
    assert [word.word for word in segment.words] == [" We", " left, "]
