import errno
import json
import os
import shutil
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest
from huggingface_hub import constants, file_download, hf_hub_download
from huggingface_hub.utils import _http
from safetensors.torch import save_file

from tests.models.hub import Hub
from tests.models.miniature import assert_holds, miniature
from whisperapp.models.checkpoint import Checkpoint, CheckpointError, download
from whisperapp.models.sizes import SIZES

NAME = "someone/whisper"


@pytest.fixture(scope="module")
def versions(tmp_path_factory):
    """Two versions of a model, each with the folder that holds it."""
    pairs = [(miniature(seed), tmp_path_factory.mktemp("model")) for seed in range(2)]
    for model, folder in pairs:
        model.save_pretrained(folder)
    return [SimpleNamespace(model=model, folder=folder) for model, folder in pairs]


@pytest.fixture
def hub(versions, tmp_path, monkeypatch):
    server = Hub()
    server.first = server.push(NAME, versions[0].folder)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr(constants, "ENDPOINT", server.url)
    monkeypatch.setattr(
        constants, "HUGGINGFACE_CO_URL_TEMPLATE", server.url + "/{repo_id}/resolve/{revision}/{filename}"
    )
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    server.waits = []
    for module in (file_download, _http):  # The library's retries then take no time.
        monkeypatch.setattr(module, "time", SimpleNamespace(**vars(time) | {"sleep": server.waits.append}))
    yield server
    server.stop()


def refusal(name=NAME, revision=None):
    with pytest.raises(CheckpointError) as caught:
        Checkpoint(name, revision).weights()
    assert "\n" not in str(caught.value)
    return str(caught.value)


def test_a_model_is_downloaded_once_and_then_loads_without_a_request(hub, versions):
    assert_holds(NAME, versions[0].model)
    hub.requests.clear()
    assert_holds(NAME, versions[0].model)
    assert hub.requests == []


def test_timeouts_that_stand_for_never_do_not_stop_a_download(hub):
    never = dict.fromkeys(["HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"], str(2**31))
    own = {"HF_ENDPOINT": hub.url, "HF_HUB_CACHE": constants.HF_HUB_CACHE, "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"}
    code = f"from whisperapp.models.checkpoint import download; download({NAME!r}, 'config.json')"
    subprocess.run([sys.executable, "-c", code], env=os.environ | never | own | {"HF_HUB_OFFLINE": "0"}, check=True)
    assert hub.requests


def test_a_stock_model_that_another_program_cached_loads_without_a_request(hub, versions, monkeypatch):
    monkeypatch.setitem(SIZES, "tiny", NAME)
    for path in versions[0].folder.iterdir():
        hf_hub_download(NAME, path.name)
    hub.requests.clear()
    assert_holds("tiny", versions[0].model)
    assert hub.requests == []


@pytest.mark.parametrize("restarted", [False, True])
def test_a_model_that_is_updated_during_its_download_is_not_mixed(hub, versions, restarted):
    checkpoint = Checkpoint(NAME)
    hub.push(NAME, versions[1].folder)
    assert_holds(NAME if restarted else checkpoint, versions[0].model)


def test_a_download_whose_commit_is_gone_starts_anew(hub, versions):
    Checkpoint(NAME)
    hub.revisions.clear()
    hub.push(NAME, versions[1].folder)
    assert "was replaced on the hub" in refusal()
    assert_holds(NAME, versions[1].model)


def test_a_revision_is_a_branch_or_a_commit(hub, versions):
    hub.push(NAME, versions[1].folder, branch="refs/pr/1")
    assert_holds(Checkpoint(NAME, "refs/pr/1"), versions[1].model)
    assert_holds(Checkpoint(NAME, hub.first), versions[0].model)
    assert "has no revision 'v9'" in refusal(revision="v9")
    assert all("not the name of a branch" in refusal(revision=bad) for bad in ("", "../main", "a b"))
    assert "only a model on the hub has revisions" in refusal(str(versions[0].folder), "main")


@pytest.mark.parametrize(
    ("status", "code", "cause"),
    [
        (401, "GatedRepo", "is gated: accept its terms"),
        (403, "GatedRepo", "is gated: accept its terms"),
        (401, "RepoNotFound", "the hub has no such model"),
        (403, None, "refuses access"),
        (429, None, "rate limit"),
        (503, None, "HTTP 503"),
    ],
)
@pytest.mark.parametrize("midway", [False, True])
def test_each_refusal_of_the_hub_is_told_apart(hub, status, code, cause, midway):
    if midway:
        Checkpoint(NAME)
    hub.refusal = status, code
    assert cause in refusal()


def test_a_cut_download_says_so_and_succeeds_when_tried_again(hub, versions):
    hub.cut = "model.safetensors"
    assert "model.safetensors of model 'someone/whisper' broke off" in refusal()
    hub.cut = None
    assert_holds(NAME, versions[0].model)


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (OSError(errno.ENOSPC, "full"), "too full"),
        (RuntimeError("Data processing error: IO Error: No space left on device (os error 28)"), "too full"),
        (OSError(errno.EROFS, "read-only"), "cannot be kept in"),
    ],
)
def test_a_cache_that_cannot_be_written_is_named(hub, monkeypatch, error, cause):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(file_download, "http_get", fail)
    assert cause in (message := refusal())
    assert constants.HF_HUB_CACHE in message


def go_offline(hub, how, monkeypatch):
    if how == "unplugged":
        hub.stop()
    elif how == "HF_HUB_OFFLINE":
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    else:
        hub.refusal = 429, None


@pytest.mark.parametrize("how", ["unplugged", "HF_HUB_OFFLINE", "rate limit"])
def test_a_usable_download_loads_offline_at_once_though_optional_files_were_never_asked_for(
    hub, versions, how, monkeypatch
):
    for filename in ("config.json", "model.safetensors"):
        hf_hub_download(NAME, filename)
    go_offline(hub, how, monkeypatch)
    assert_holds(NAME, versions[0].model)
    assert hub.waits == []


@pytest.mark.parametrize(("how", "cause"), [("unplugged", "out of reach"), ("HF_HUB_OFFLINE", "HF_HUB_OFFLINE")])
def test_a_missing_shard_is_not_downloaded_rather_than_absent(hub, versions, tmp_path, how, cause, monkeypatch):
    versions[0].model.save_pretrained(tmp_path / "shards", max_shard_size="400KB")
    hub.push(NAME, tmp_path / "shards")
    for filename in ("config.json", "model.safetensors.index.json"):
        hf_hub_download(NAME, filename)
    go_offline(hub, how, monkeypatch)
    assert "is not downloaded" in (message := refusal())
    assert cause in message


def test_an_optional_file_that_was_never_asked_for_is_fetched_when_the_hub_is_there(hub):
    for filename in ("config.json", "model.safetensors"):
        hf_hub_download(NAME, filename)
    assert Checkpoint(NAME).generation["decoder_start_token_id"] == 0


def test_a_mirror_that_sends_bare_errors_serves_too(hub, versions):
    hub.is_mirror = True
    assert_holds(NAME, versions[0].model)
    assert_holds(NAME, versions[0].model)
    assert "unknown model 'someone/else'" in refusal("someone/else")


def test_an_adapter_on_the_hub_gets_its_base_at_the_revision_that_it_names(hub, versions, tmp_path):
    (adapter := tmp_path / "adapter").mkdir()
    settings = {"peft_type": "LORA", "base_model_name_or_path": NAME, "revision": hub.first}
    (adapter / "adapter_config.json").write_text(json.dumps(settings))
    save_file({}, adapter / "adapter_model.safetensors")
    hub.push("someone/adapter", adapter)
    hub.push(NAME, versions[1].folder)
    assert_holds("someone/adapter", versions[0].model)


def test_only_one_format_of_the_weights_is_downloaded(hub, versions, tmp_path):
    folder = shutil.copytree(versions[0].folder, tmp_path / "twice")
    (folder / "pytorch_model.bin").write_bytes(b"the same again")
    hub.push(NAME, folder)
    assert_holds(NAME, versions[0].model)
    assert ("GET", "pytorch_model.bin") not in hub.requests


@pytest.mark.parametrize(
    ("files", "cause"),
    [({"config.json": '{"suppress_ids": []}', "model.bin": "big"}, "CTranslate2"), ({"ggml-base.bin": "big"}, "ggml")],
)
def test_another_engines_model_is_refused_before_its_weights_are_downloaded(hub, tmp_path, files, cause):
    (folder := tmp_path / "foreign").mkdir()
    for name, text in files.items():
        (folder / name).write_text(text)
    hub.push(NAME, folder)
    assert cause in refusal()
    assert not [name for _, name in hub.requests if name.endswith(".bin")]


def test_a_single_file_is_downloaded_at_a_revision_and_then_kept(hub, versions):
    hub.push(NAME, versions[1].folder)
    expected = (versions[0].folder / "model.safetensors").read_bytes()
    assert download(NAME, "model.safetensors", hub.first).read_bytes() == expected
    with pytest.raises(CheckpointError, match=r"has no other\.onnx"):
        download(NAME, "other.onnx", hub.first)
    hub.stop()
    assert download(NAME, "model.safetensors", hub.first).read_bytes() == expected
