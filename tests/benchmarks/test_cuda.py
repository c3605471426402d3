import json

import pytest

from benchmarks import cuda, runs
from tests.media import TEXTS, path_of


def test_an_engine_that_fails_is_named_and_the_others_keep_their_results(monkeypatch, tmp_path, capsys):
    def exercise(job, recording, *_):
        if job.engine != "ours":
            raise RuntimeError("libcublas is not found")
        return {"seconds": 1, "speed": recording.seconds, "loading": 1, "text": f"{TEXTS['short']} " * 2}

    line = {"audio": str(path_of("short")), "text": TEXTS["short"], "language": "en", "seconds": 3}
    (tmp_path / "manifest.jsonl").write_text(json.dumps(line))
    arguments = ["--device=cpu", "--minutes=0.1", f"--json={tmp_path / 'out.json'}", "--engines", "whisper.cpp", "ours"]
    monkeypatch.setattr("sys.argv", ["cuda", str(tmp_path), *arguments])
    monkeypatch.setattr(cuda, "packages_distributions", dict)
    monkeypatch.setattr(cuda, "exercise", exercise)
    monkeypatch.setattr(cuda, "limit", lambda *_: "")
    monkeypatch.setattr(runs, "isolated", lambda function, *arguments: function(*arguments))
    for name in "prepare", "set_environment":
        monkeypatch.setattr(runs, name, lambda _: None)
    with pytest.raises(SystemExit, match=r"not measured: whisper\.cpp$"):
        cuda.main()
    [row] = json.loads((tmp_path / "out.json").read_text())[0]["rows"]
    assert (row["engine"], row["wer"]) == ("ours", 0) and "libcublas" in capsys.readouterr().err
