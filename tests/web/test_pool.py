"""Which model serves a request, and which stay loaded."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.media import speech
from whisperapp import ModelError
from whisperapp.web import pool
from whisperapp.web.catalogue import Catalogue
from whisperapp.web.refusals import Refusal
from whisperapp.web.settings import ServerSettings

CPU = {"device": "cpu", "precision": "float32", "threads": 1, "batch_size": 1}


@pytest.mark.parametrize(
    ("settings", "transcriber", "translator"),
    [
        ({}, "small", "small"),
        ({"model": "turbo"}, "turbo", "small"),
        ({"model": "base.en"}, "base.en", "base"),
        ({"models": ("turbo", "distil-large-v3", "medium")}, "turbo", "medium"),
        ({"models": ("openai/whisper-tiny.en", "base")}, "openai/whisper-tiny.en", "base"),
        ({"model": "tiny.en", "models": ("tiny.en",)}, "tiny.en", "tiny.en"),
    ],
)
def test_whisper_1_is_the_default_or_an_allowed_model_that_can_translate(settings, transcriber, translator):
    catalogue = Catalogue(ServerSettings(**CPU, **settings))
    assert [catalogue.choose("whisper-1", task) for task in ("transcribe", "translate")] == [transcriber, translator]


def test_a_folder_is_known_by_its_name_and_not_its_path(tmp_path):
    folder = tmp_path / "clinic"
    folder.mkdir()
    catalogue = Catalogue(ServerSettings(**CPU, models=(str(folder),)))
    assert catalogue.sources == {"clinic": str(folder)}
    with pytest.raises(ModelError) as caught:
        pool.ModelPool(ServerSettings(**CPU)).acquire(str(folder))
    assert str(tmp_path) not in Refusal.of(caught.value).detail


@pytest.fixture
def models():
    made = pool.ModelPool(ServerSettings(**CPU))
    yield made
    made.close()


def test_a_model_loads_once_on_first_use_and_others_stay_while_there_is_room(models, monkeypatch):
    monkeypatch.setattr(pool, "free_memory", lambda _: 2**40)
    assert len(models) == 0
    with ThreadPoolExecutor(2) as threads:
        first, second = threads.map(models.acquire, ["tiny", "openai/whisper-tiny"])
    assert first is second
    models.release("tiny"), models.release("tiny")
    models.acquire("tiny.en")
    assert len(models) == 2


def test_short_memory_unloads_an_idle_model_and_never_one_in_use(models, monkeypatch):
    monkeypatch.setattr(pool, "free_memory", lambda _: 0)
    first = models.acquire("tiny")
    with pytest.raises(Refusal, match="no room"):
        models.acquire("tiny.en")
    assert first.transcribe(speech("thanks")).text
    models.release("tiny")
    assert models.acquire("tiny.en").model == "tiny.en" and len(models) == 1
    with pytest.raises(ModelError, match="closed"):
        first.transcribe(speech("thanks"))
