from dataclasses import replace

import numpy as np
import pytest

from benchmarks import runs
from benchmarks.corpus import Item
from benchmarks.engines import ENGINES, Engine, Heard, Job

JOB = Job("peer", "tiny", 1)


@pytest.fixture
def items(tmp_path):
    for name in "abc":
        (tmp_path / name).write_text(name)
    return [Item(tmp_path / name, name, language, 1) for name, language in zip("abc", ["en", "fr", "en"], strict=True)]


@pytest.fixture
def reads(tmp_path, monkeypatch):
    """What stand-in engines, which hear a file's own text, were asked to read."""
    texts = []

    def transcribe(paths, language):
        for path in paths:
            texts.append(path.read_text())
            yield Heard(texts[-1], language)

    monkeypatch.setitem(ENGINES, "peer", Engine(lambda job: transcribe, "numpy", convert=str))
    monkeypatch.setitem(ENGINES, "ours", Engine(lambda job: transcribe, "whisperapp", convert=str))
    monkeypatch.setattr(runs, "isolated", lambda function, *arguments: function(*arguments))
    monkeypatch.setattr(runs, "CACHE", tmp_path / "cache")
    return texts


def test_texts_come_back_in_order_with_each_file_told_its_language(items, reads):
    assert runs.hypotheses(JOB, items) == [Heard("a", "en"), Heard("b", "fr"), Heard("c", "en")]


def test_a_peer_reads_only_audio_that_is_new_to_it(items, reads):
    runs.hypotheses(JOB, items[:2])
    items[0].audio.write_text("changed")
    assert [heard.text for heard in runs.hypotheses(replace(JOB, threads=2), items)] == ["changed", "b", "c"]
    assert reads == ["a", "b", "changed", "c"]


@pytest.mark.parametrize("change", [{"model": "base"}, {"beam_size": 5}, {"detect": True}, {"extra": {"patience": 2}}])
def test_other_settings_do_not_share_cached_texts(items, reads, change):
    runs.hypotheses(JOB, items[:1])
    runs.hypotheses(replace(JOB, **change), items[:1])
    assert reads == ["a", "a"]


def test_ours_is_never_cached(items, reads):
    for _ in range(2):
        runs.hypotheses(replace(JOB, engine="ours"), items[:1])
    assert reads == ["a", "a"]


def test_an_engine_is_not_charged_for_the_memory_of_the_process_that_starts_it():
    ballast = np.ones(400_000_000, np.uint8)
    assert 10 < runs.isolated(runs.peak_megabytes) < ballast.nbytes / 1e6 < runs.peak_megabytes()
