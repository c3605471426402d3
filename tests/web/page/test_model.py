import os
import shutil
import subprocess
from pathlib import Path

import pytest


def test_the_editors_document_model():
    if not shutil.which("node"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Node.js 26 or later on PATH")
    run = subprocess.run(["node", "--test", Path(__file__).with_name("model.test.js")], capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
