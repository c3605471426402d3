import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.media import TEXTS, path_of, wer

ROOT = Path(__file__).parent.parent
SOURCES = ["whisperapp", "models", "processors"]


def test_an_installed_copy_is_whole_and_works_beside_a_users_own_models_py(tmp_path):
    source, site, home = tmp_path / "source", tmp_path / "site", tmp_path / "home"
    for folder in SOURCES:
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__"))
    files = {path.relative_to(source) for path in source.rglob("*") if path.is_file()}
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-build-isolation", "--target", site]
    subprocess.run([*install, source], check=True)

    assert {path.name for path in site.iterdir() if path.suffix != ".dist-info"} - {"bin"} == {"whisperapp"}
    inside = {file if file.parts[0] == "whisperapp" else "whisperapp" / file for file in files}
    assert [file for file in inside if not (site / file).exists()] == []

    home.mkdir()
    (home / "models.py").write_text("raise SystemExit('the wrong models')")
    script = (
        "import sys, whisperapp;"
        "print(whisperapp.transcribe(sys.argv[1], model='tiny', precision='float32').text);"
        "print(sys.modules['whisperapp.models'].__file__)"
    )
    environment = os.environ | {"PYTHONPATH": str(site)}
    output = subprocess.check_output([sys.executable, "-c", script, path_of("short")], cwd=home, env=environment)
    text, models = output.decode().splitlines()
    assert wer(TEXTS["short"], text) == 0
    assert Path(models).is_relative_to(site)
