from benchmarks.speakers import wrong_words
from whisperapp.transcript import Word


def test_labels_are_matched_one_to_one_and_either_speaker_is_right_in_overlap():
    words = [Word(" a", second, second + 1, 1.0) for second in range(6)]
    turns = [[0, 3, "Ada"], [2, 5, "Alan"]]
    assert wrong_words(words, "xxxyyy", turns) == wrong_words(words, "xxyyyx", turns) == (0, 5)
    assert wrong_words(words, "xxxxxx", turns) == (2, 5)
    assert wrong_words(words, "xzxyyy", turns) == (1, 5)
