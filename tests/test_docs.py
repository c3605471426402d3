"""Every example in the README and in docs/ is run, with tiny in place of each model."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from tests.media import TEXTS, speech, write_media
from tests.speakers.networks import use_as_default
from whisperapp.cli import main
from whisperapp.models.sizes import SIZES

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def commands(page):
    lines = [line for block in examples(page, "sh") for line in block.replace("\\\n", "").splitlines()]
    return [line for line in lines if line.startswith("whisperapp ") and not line.startswith("whisperapp serve")]


@pytest.fixture(scope="module")
def files(tmp_path_factory, tiny):
    folder = tmp_path_factory.mktemp("examples")
    write_media(folder / "talk.mp4", speech("medium"), video=True)
    write_media(folder / "talk.wav", speech("medium"))
    transcript = tiny.transcribe(folder / "talk.mp4", word_timestamps=True)
    transcript.save(folder / "talk.srt")
    transcript.save(folder / "talk.json")
    (folder / "script.txt").write_text(TEXTS["medium"])
    return folder


@pytest.fixture
def folder(files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "work"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    use_as_default(monkeypatch)
    for size in SIZES:
        monkeypatch.setitem(SIZES, size, SIZES["tiny"])


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page, "python")], ids=lambda page: page.name)
def test_the_python_examples_run(page, folder):
    names = {}
    for example in examples(page, "python"):
        exec(compile(example, page.name, "exec"), names)


@pytest.mark.parametrize("command", [command for page in PAGES for command in commands(page)])
def test_the_command_runs(command, folder):
    assert not main(shlex.split(command, comments=True)[1:])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
