import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import pytest
import torch

from tests.media import noise, silence, speech
from tests.speakers.networks import embedding_file
from whisperapp import ModelError
from whisperapp.models.checkpoint import CheckpointError, download
from whisperapp.speakers import model
from whisperapp.speakers.filterbank import filterbank
from whisperapp.speakers.model import SpeakerModel
from whisperapp.speakers.segmentation import Segmentation


@pytest.fixture
def asked(monkeypatch):
    """The files asked of a hub that has none."""
    files = []

    def refuse(*file):
        files.append(file)
        raise CheckpointError("the hub is out of reach")

    embedding_file()
    monkeypatch.setattr(model, "download", refuse)
    return files


@pytest.mark.parametrize("samples", [speech("short"), noise(1), silence(1)], ids=["speech", "noise", "silence"])
def test_the_filterbank_is_kaldis(samples):
    kaldi = pytest.importorskip("torchaudio.compliance.kaldi", exc_type=(ImportError, OSError))
    expected = kaldi.fbank(torch.from_numpy(samples)[None], num_mel_bins=80).numpy()
    np.testing.assert_allclose(filterbank(samples), expected, atol=5e-3)


def test_a_voice_is_like_itself_and_unlike_another(speaker_model):
    first, again, other = speaker_model.embed(filterbank(speech(name)[:48000]) for name in ("short", "medium", "other"))
    assert first @ again > 0.6
    assert first @ other < 0.3


def test_any_phrase_has_a_finite_embedding(speaker_model):
    assert np.isfinite(speaker_model.embed([filterbank(noise(0.025)), filterbank(silence(1))])).all()


def test_threads_share_a_model(speaker_model):
    phrases = [filterbank(noise(0.3 + seed / 10, seed=seed)) for seed in range(4)]
    with ThreadPoolExecutor(3) as pool:
        for each in pool.map(speaker_model.embed, [phrases] * 3):
            np.testing.assert_array_equal(each, speaker_model.embed(phrases))


def test_segmentation_hears_changes_and_overlap_in_any_chunk(speaker_model):
    woman, man = speech("long"), speech("other")
    samples = np.concatenate([woman[: 12 * 16000], man[8000:56000], man[72000:120000] + woman[8000:56000]])
    segmentation = Segmentation(speaker_model, samples)
    assert segmentation.change((1, 2), (2, 3)) < 0.1
    assert segmentation.change((11, 12), (12, 13)) > 0.5
    assert segmentation.overlap(np.arange(0, 11, 0.1)).mean() < 0.05
    assert segmentation.overlap(np.arange(15.5, 17.5, 0.1)).mean() > 0.5


def test_the_default_is_pinned_and_its_failure_says_how_to_give_a_file(asked):
    with pytest.raises(ModelError, match=r"out of reach.*resolve/[0-9a-f]{40}/3dspeaker.*\.onnx.*--speaker-model"):
        SpeakerModel()
    assert asked == [model.EMBEDDING]


def test_a_hub_file_may_have_a_folder_and_a_revision(asked):
    with pytest.raises(ModelError):
        SpeakerModel("owner/voices/onnx/model.onnx@v2")
    assert asked == [("owner/voices", "onnx/model.onnx", "v2")]


@pytest.mark.parametrize("source", ["voices.onnx", "models/voices.onnx", "/no/such/voices.onnx", "./a/b.onnx", "."])
def test_a_missing_file_is_not_sought_on_the_hub(source, asked):
    with pytest.raises(ModelError, match="is not a file, a folder"):
        SpeakerModel(source)
    assert not asked


def test_two_local_files_need_no_hub(tmp_path, asked):
    source = shutil.copy(embedding_file(), tmp_path / "embedding.onnx")
    with pytest.raises(ModelError, match=r"save it as segmentation\.onnx beside"):
        SpeakerModel(str(source))
    shutil.copy(download(*model.SEGMENTATION), tmp_path / "segmentation.onnx")
    assert SpeakerModel(str(tmp_path)).embed([filterbank(noise(1))])[0].shape == (192,)


def test_a_wrong_file_is_named(tmp_path):
    (tmp_path / "text.onnx").write_text("not a network")
    for path in (tmp_path / "text.onnx", download(*model.SEGMENTATION)):
        with pytest.raises(ModelError, match=rf"{path.name} is .*not a speaker embedding network"):
            SpeakerModel(str(path))


def test_cuda_is_used_only_where_onnxruntime_has_it(monkeypatch):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CPUExecutionProvider"])
    assert model._providers("cuda") == ["CPUExecutionProvider"]
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    assert model._providers("cpu") == ["CPUExecutionProvider"]
    assert model._providers("cuda:1")[0][1]["device_id"] == "1"
