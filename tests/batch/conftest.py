import pytest

from whisperapp import Segment, Transcript
from whisperapp.batch import local


class FakeModel:
    """Writes down which file it was given, and which take of it and for what."""

    def __init__(self):
        self.heard, self.loads, self.language, self.warnings, self.meanwhile = [], 0, "de", [], lambda: None

    def transcribe_many(self, paths, on_error, progress, task="transcribe", language=(), track=None, **options):
        for path in paths:
            self.heard.append(path.as_posix())
            self.meanwhile()
            segments = [Segment(0, 1, f" Take {len(self.heard)}."), Segment(9, 10, f" {self.heard[-1]}")]
            spoken, stored = (*language, self.language)[0], {"task": task}
            yield Transcript(segments, spoken, 10.0, options=stored, track=track or 0, warnings=self.warnings)

    def close(self):
        pass


@pytest.fixture
def model(tmp_path, monkeypatch):
    """Runs happen in an empty folder, with a fake in place of the model."""
    fake = FakeModel()

    def load(settings, task):
        fake.loads += 1
        return fake

    monkeypatch.setattr(local, "load_model", load)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    return fake
