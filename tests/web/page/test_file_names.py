import random
import re

from whisperapp.web.page.file_names import plan_stems


def test_namesakes_keep_their_suffixes_or_get_numbers():
    names = ["talk.v2.mp4", "a.mp4", "A.wav", "a.mp4", "../up.wav", "con.wav", ".wav"]
    assert plan_stems(names) == ["talk.v2", "a.mp4", "A.wav", "a.mp4 (2)", "_up", "_con", "wav"]


def test_any_names_become_distinct_plain_file_names():
    pieces = [*"aA./\\ \n\0é\u202e", "..", " (2)", ".wav", "e\u0301", "語" * 90, "C:"]
    rng = random.Random(0)
    for _ in range(200):
        names = ["".join(rng.choices(pieces, k=rng.randrange(4))) for _ in range(12)]
        stems = plan_stems(names)
        assert len({stem.casefold() for stem in stems}) == len(names)
        for stem in stems:
            assert re.fullmatch(r"[^./\\: ][^/\\:]*", stem) and stem.isprintable() and len(stem.encode()) < 250
