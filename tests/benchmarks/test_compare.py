import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from benchmarks import chart, report
from benchmarks.compare import parse_job
from benchmarks.corpus import write_wav
from benchmarks.engines import Job
from tests.media import TEXTS, path_of, silence


def row(engine, seconds, loading, wer):
    timings = {"seconds": seconds, "speed": 60 / seconds, "loading": loading}
    return {"engine": engine, "job": {"engine": engine}, "wer": wer} | timings


ROWS = [
    row("ours", 2, 3, 5.0),
    row("ours-cli", 4, None, 5.0),
    row("faster-whisper-batched", 6, 1, 6.0),
    row("faster-whisper-sequential", 10, 1, 4.5),
]


def test_rows_are_set_against_the_fastest_peer_and_the_most_accurate_one():
    ours, whole_process, *_ = report.ranked(ROWS)
    assert (ours["ratio"], ours["wer_above"], whole_process["ratio"]) == (3, 0.5, 7 / 4)


def test_an_engine_takes_its_own_settings_and_only_ours_takes_the_shared_ones():
    common, shared = Job("", "tiny", 1), ["precision=float32"]
    job = parse_job("ours:temperature=0,0.5,detect=True,vad=False", common, shared)
    assert job == Job(
        "ours", "tiny", 1, detect=True, extra={"precision": "float32", "temperature": (0, 0.5), "vad": False}
    )
    assert parse_job("whisper.cpp", common, shared) == Job("whisper.cpp", "tiny", 1)


def test_bars_are_as_long_as_the_speeds_and_titles_stay_text():
    drawing = ElementTree.fromstring(chart.draw([("<long> & more", report.ranked(ROWS))]))
    lengths = [float(shape.get("width")) for shape in drawing if shape.get("class") in ("ours", "peer")]
    assert [length / lengths[0] for length in lengths] == pytest.approx([1, 1 / 2, 1 / 3, 1 / 5])
    assert "<long> & more" in drawing.itertext()


def test_the_command_measures_and_scores_ours(tmp_path):
    write_wav(tmp_path / "nothing.wav", [silence(2)])
    lines = [
        {"audio": str(path_of("short")), "text": TEXTS["short"], "language": "en", "seconds": 3},
        {"audio": "nothing.wav", "text": "", "seconds": 2},
    ]
    (tmp_path / "manifest.jsonl").write_text("\n".join(map(json.dumps, lines)))
    flags = ["--model", "tiny", "--engines", "ours", "--threads", "1", "--detect", "--many", "--json", tmp_path / "out"]
    command = [sys.executable, "-m", "benchmarks.compare", tmp_path, *flags]
    printed = subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True)
    (ours,) = json.loads((tmp_path / "out").read_bytes())[0]["rows"]
    assert ours["wer"] < 25
    assert (ours["invented"], ours["detected"]) == ([0, 1], [1, 1])
    assert ours["speed"] == pytest.approx(5 / ours["seconds"])
    assert f"| {ours['speed']:.1f} " in printed
