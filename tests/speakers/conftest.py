import pytest

from tests.speakers.networks import embedding_file
from whisperapp.speakers.model import SpeakerModel


@pytest.fixture(scope="session")
def speaker_model():
    return SpeakerModel(embedding_file(), threads=2)
