from pathlib import Path

from benchmarks.corpus import Item
from benchmarks.hotwords import count_errors, rare_words

ITEM = Item(Path("a.wav"), "COSETTE LEFT THE HOVEL IN THE MORNING", "en", 3)


def test_errors_on_rare_words_are_counted_apart_from_the_rest():
    assert rare_words(ITEM) == {"cosette", "hovel"}
    counts = count_errors(ITEM, "Cozette left a hovel in the morning, hovel, again.")
    assert counts == {"rare words": 2, "other words": 5, "rare": 2, "other": 2}
