"""Models that the tests share, each loaded on first use."""

import pytest

import whisperapp


@pytest.fixture(scope="session", autouse=True)
def own_folders(tmp_path_factory):
    """No test touches the user's stored jobs or notes."""
    with pytest.MonkeyPatch.context() as patch:
        for variable in ("WHISPERAPP_DATA_DIR", "XDG_STATE_HOME", "GRADIO_TEMP_DIR"):
            patch.setenv(variable, str(tmp_path_factory.mktemp("own")))
        yield


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs an NVIDIA GPU")


@pytest.fixture(scope="session")
def tiny():
    with whisperapp.Transcriber("tiny") as transcriber:
        yield transcriber


@pytest.fixture(scope="session")
def tiny_en():
    with whisperapp.Transcriber("tiny.en") as transcriber:
        yield transcriber


@pytest.fixture(scope="session")
def tiny_exact():
    with whisperapp.Transcriber("tiny", precision="float32") as transcriber:
        yield transcriber
