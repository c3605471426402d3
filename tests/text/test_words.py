import random

import pytest
import regex

from whisperapp.text.words import split_words


@pytest.mark.parametrize(
    "pieces",
    [
        " Hello,| it's| 3.5| anti-war| $5| (really).",
        " Well—|you| know...|maybe",
        "« Bonjour »,| dit-il !| - Oui ?|\n- Non.",
        " ¿Qué| tal?| 10\xa0000| €5",
        " Rock| &| roll ♪",
        " مرحبا،| كيف| حالك؟",
        " नमस्ते| दुनिया।",
        " 안녕하세요.| 반갑습니다.",
        "動物は|地球上の|いたる|ところに|生息しています。|「はい」と|言った。",
        "这家|公司|宣布|iPhone| 15。",
        "今年|上半年|全国|房地产|开发|投资",
        "今年|上半年|全國|房地產|開發|投資",
        "สภาพ|อากาศ|เลวร้าย",
    ],
)
def test_words_take_their_space_and_punctuation(pieces):
    assert split_words(pieces.replace("|", "")) == pieces.split("|")


def test_text_without_letters_is_at_most_one_word():
    assert [split_words(text) for text in ("", " ", " ♪ ... ♪")] == [[], [" "], [" ♪ ... ♪"]]


@pytest.mark.parametrize(
    "text",
    [
        "私は東京オリンピックのボランティアに参加したことがありませんでした",
        "ភាសាខ្មែរគឺជាភាសាកំណើតរបស់ជនជាតិខ្មែរ",
        "မြန်မာဘာသာစကားသည်မြန်မာနိုင်ငံ၏ရုံးသုံးဘာသာစကားဖြစ်သည်",
        "ພາສາລາວເປັນພາສາທາງການຂອງປະເທດລາວ",
        "བོད་སྐད་ནི་བོད་ཡུལ་དང་དེའི་ཉེ་འཁོར་གྱི་ས་ཁུལ",
    ],
)
def test_a_passage_without_spaces_gives_pieces_that_fit_on_a_line(text):
    words = split_words(text)
    assert len(words) >= 4
    assert max(len(regex.findall(r"\X", word)) for word in words) <= 10


def test_any_text_is_kept_whole_and_no_character_is_split():
    rng = random.Random(0)
    parts = [*"ab1 \n\xa0.,—-「」。¿(♪天気はっーカ", "e\u0301", "น้ำ", "เก", "ខ្មែ", "👨\u200d👩\u200d👧", "\ufffd"]
    for _ in range(1000):
        text = "".join(rng.choices(parts, k=rng.randrange(25)))
        words = split_words(text, rng.choice(["en", "ja", None]))
        assert "".join(words) == text
        assert not any(regex.match(r"\Z|[\p{M}\u200d]", word) for word in words)
