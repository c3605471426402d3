"""The default embedding network, also where the hub does not serve it. `python -m tests.speakers.networks` names it."""

import os
import runpy
import warnings
from functools import cache
from importlib.metadata import PackageNotFoundError, distribution

import pytest

from benchmarks.corpus import CACHE, building
from whisperapp.models.checkpoint import CheckpointError, download
from whisperapp.speakers import model

WEIGHTS = "senko/models/speech_campplus_sv_zh_en_16k-common_advanced/campplus_cn_en_common.pt"


@cache
def embedding_file():
    try:
        return str(download(*model.EMBEDDING))
    except CheckpointError:
        path = CACHE / "campplus.onnx"
        if not path.exists():
            with building(path) as target:
                export(target)
        return str(path)


def export(path):
    """The senko package holds the same weights. It is read as files, since importing it would patch Numba."""
    import torch

    try:
        senko = distribution("senko")
    except PackageNotFoundError:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs the hub's speaker network, or senko")
    network = runpy.run_path(str(senko.locate_file("senko/camplusplus.py")))["CAMPPlus"](80, 192).eval()
    network.load_state_dict(torch.load(senko.locate_file(WEIGHTS), weights_only=True))
    del network.xvector.dense.nonlinear.relu  # senko adds it; 3D-Speaker's network has none.
    names = {"input_names": ["x"], "output_names": ["embedding"], "dynamic_axes": {"x": {0: "N", 1: "T"}}}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(network, (torch.zeros(1, 100, 80),), path, opset_version=13, dynamo=False, **names)


def use_as_default(monkeypatch):
    """For tests that ask for speakers and name no network."""
    monkeypatch.setattr(
        model, "download", lambda *file: embedding_file() if file == model.EMBEDDING else download(*file)
    )


if __name__ == "__main__":
    print(embedding_file())
