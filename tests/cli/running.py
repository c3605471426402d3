"""The command as a process of its own, started outside the checkout."""

import os
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parents[2]
# Unlike PYTHONPATH, this way of finding the package is not handed down to the processes that the command starts.
LAUNCH = f"import sys; sys.path.insert(0, {str(ROOT)!r}); from whisperapp.cli import main; main()"
EXACT = ["--model", "tiny", "--precision", "float32", "--language", "en", "--threads", "1"]


def start(folder, *arguments, python=(), env=None, **pipes):
    environment = os.environ | {"XDG_STATE_HOME": str(folder / "state"), "PYTHONPATH": ""} | (env or {})
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | pipes
    return subprocess.Popen(
        [sys.executable, *python, "-c", LAUNCH, *map(str, arguments)], cwd=folder, env=environment, **pipes
    )


def finish(process, stdin=None):
    """Its exit status, standard output and messages."""
    try:
        out, err = process.communicate(stdin, timeout=600)
    finally:
        process.kill()
    return process.returncode, out, (err or b"").decode(errors="replace")


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None, finish(process)
        time.sleep(0.02)


def contents(folder):
    """Every file, hidden ones too."""
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
