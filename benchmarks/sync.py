"""Re-time subtitles whose text is not what is spoken, beside ffsubsync.

    python -m benchmarks.sync FOLDER [--tuning] [--no-peer] [--show]
    python -m benchmarks.sync FOLDER --hour

FOLDER holds the speech folders. A cue is right if it starts within 0.3 s of its time before the fault, and a file is a
success if 95% of its cues are. Constants were chosen on the films of --tuning, not on the others. --hour times
both commands, from start to exit, on a one-hour video with 48 kHz stereo AAC sound. It needs ffmpeg, as ffsubsync does.
"""

import argparse
import os
import subprocess
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import whisperapp
from whisperapp.alignment.align import align
from whisperapp.subtitles.reading import Script
from whisperapp.subtitles.times import clock

from .corpus import CACHE, RATE, building, digest, write_wav
from .films import FAULTS, Film, cues_of, films, with_fault
from .report import Row, table
from .runs import timed

TOLERANCE, SUCCESS = 0.3, 0.95
UNRELATED = "another film's"
PEERS = {"ffsubsync": [], "ffsubsync --split-penalty": ["--split-penalty"]}
COLUMNS = {
    "fault": ("Fault", "{}"),
    "engine": ("Engine", "{}"),
    "right": ("Cues right", "{:.1%}"),
    "successes": ("Successes", "{0[0]} of {0[1]}"),
    "unchanged": ("Unchanged", "{}"),
    "refused": ("Refused", "{}"),
    "only": ("Succeeds where we fail", "{}"),
    "seconds": ("Seconds", "{:.2f}"),
}
Starts = np.ndarray | None  # None is a refusal.


def write_srt(path: Path, cues: np.ndarray) -> Path:
    blocks = (f"{n + 1}\n{clock(a, ',')} --> {clock(b, ',')}\nRéplique {n}\n\n" for n, (a, b) in enumerate(cues))
    path.write_text("".join(blocks), "utf-8")
    return path


def read_starts(path: Path, count: int) -> np.ndarray:
    """By the number in each cue's text, since ffsubsync drops cues that would start before zero."""
    starts = np.full(count, np.nan)
    for cue in Script.read(path).transcript().segments:
        starts[int(cue.text.split()[1])] = cue.start
    return starts


def ours(transcribe: Callable[..., whisperapp.Transcript], audio: Path, cues: np.ndarray) -> Starts:
    script = Script.read(write_srt(audio.with_suffix(".srt"), cues)).content()
    segments = align(transcribe, audio, script, word_timestamps=False).segments
    return None if all(each.doubtful for each in segments) else np.array([each.start for each in segments])


def ffsubsync(flags: list[str], audio: Path, cues: np.ndarray) -> Starts:
    """Its first run on a film stores the speech that it found, and the others read that."""
    speech, output = audio.with_suffix(".npz"), audio.with_suffix(".out.srt")
    output.unlink(missing_ok=True)
    reference = [speech] if speech.exists() else [audio, "--serialize-speech"]
    command = ["ffsubsync", *reference, "-i", write_srt(audio.with_suffix(".srt"), cues), "-o", output, *flags]
    subprocess.run(command, capture_output=True, check=False)
    return read_starts(output, len(cues)) if output.exists() else None


def share_right(starts: Starts, truth: np.ndarray) -> float:
    return 0.0 if starts is None else float(np.mean(np.abs(starts - truth)[np.isfinite(truth)] <= TOLERANCE))


def trials(material: list[Film], folder: Path, peers: dict[str, list[str]]) -> list[Row]:
    rows = []
    for number, film in enumerate(material):
        audio = write_wav(folder / f"{number}.wav", [film.samples])
        heard = cache(partial(whisperapp.transcribe, audio, "tiny", word_timestamps=True))
        engines = {"whisperapp": partial(ours, lambda *_, heard=heard, **__: heard())}
        engines |= {name: partial(ffsubsync, flags) for name, flags in peers.items()}
        for kind, fault in enumerate([*FAULTS, UNRELATED]):
            for is_sloppy in (False, True):
                random = np.random.default_rng([number, kind, is_sloppy])
                source = material[0 if number else 1] if fault == UNRELATED else film
                cues, truth = with_fault(cues_of(source, is_sloppy, random), fault, random)
                case = {"film": film.name, "fault": fault, "sloppy": is_sloppy, "cues": np.isfinite(truth).sum()}
                for name, engine in engines.items():
                    starts = engine(audio, cues)
                    is_same = starts is not None and np.allclose(starts, cues[:, 0], rtol=0, atol=0.002)
                    marks = {"right": share_right(starts, truth), "unchanged": is_same, "refused": starts is None}
                    rows.append(case | marks | {"engine": name})
    return rows


def summary(rows: list[Row], label: str, faults: tuple[str, ...]) -> list[Row]:
    by_engine: dict[str, list[Row]] = {}
    for row in rows:
        if row["fault"] in faults:
            by_engine.setdefault(row["engine"], []).append(row)
    we_fail = np.array([row["right"] < SUCCESS for row in by_engine["whisperapp"]])
    lines = []
    for engine, some in by_engine.items():
        right = np.array([row["right"] for row in some])
        line: dict[str, Any] = {key: sum(row[key] for row in some) for key in ("unchanged", "refused")}
        if label != UNRELATED:
            line["right"] = np.average(right, weights=[row["cues"] for row in some])
            line["successes"] = (np.sum(right >= SUCCESS), len(some))
            line["only"] = None if engine == "whisperapp" else np.sum(we_fail & (right >= SUCCESS))
        lines.append(line | {"fault": label, "engine": engine})
    return lines


def hour_of_video(folder: Path) -> tuple[Path, np.ndarray]:
    """The held-out films in a row, and the times of their lines."""
    kept = CACHE / "sync" / digest(Path(__file__).with_name("films.py"), str(folder.resolve()))
    if not kept.exists():
        material = films(folder, held_out=True)
        starts = np.cumsum([0, *(len(film.samples) for film in material)]) / RATE
        # One film has its cues from another kind of source, and no real file changes so midway.
        lines = [
            (material[1] if film.is_labelled else film).lines + at for film, at in zip(material, starts, strict=False)
        ]
        with building(kept) as target:
            target.mkdir()
            np.save(target / "lines.npy", np.concatenate(lines))
            sound = write_wav(target / "sound.wav", [film.samples for film in material])
            inputs = ["-i", str(sound), "-f", "lavfi", "-i", "color=s=160x90:r=24", "-t", "3600"]
            codecs = "-ar 48000 -ac 2 -c:a aac -aac_coder fast -b:a 128k -c:v libx264 -preset ultrafast".split()
            subprocess.run(["ffmpeg", "-v", "error", *inputs, *codecs, str(target / "hour.mp4")], check=True)
            sound.unlink()
    every = np.load(kept / "lines.npy")
    return kept / "hour.mp4", every[every[:, 1] < 3600]


def race(speech: Path, folder: Path, peers: dict[str, list[str]], repeats: int = 3) -> list[Row]:
    video, lines = hour_of_video(speech)
    random = np.random.default_rng(0)
    cues, truth = with_fault(cues_of(Film("hour", np.zeros(0), lines), True, random), "all three", random)
    given, output = write_srt(folder / "hour.srt", cues), folder / "synced.srt"
    commands = {"whisperapp": [sys.executable, "-m", "whisperapp", "align", video, given, "-o", output]}
    commands |= {name: ["ffsubsync", video, "-i", given, "-o", output, *flags] for name, flags in peers.items()}
    run = partial(subprocess.run, capture_output=True, check=True, env=os.environ | {"XDG_STATE_HOME": str(folder)})
    rows = []
    for name, command in commands.items():
        seconds = []
        for _ in range(repeats):
            output.unlink(missing_ok=True)
            seconds.append(timed(run, command)[1])
        right = share_right(read_starts(output, len(cues)), truth)
        rows.append({"engine": name, "right": right, "seconds": np.median(seconds)})
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    for flag in ("--tuning", "--no-peer", "--show", "--hour"):
        parser.add_argument(flag, action="store_true")
    arguments = parser.parse_args()
    peers = {} if arguments.no_peer else PEERS
    with TemporaryDirectory() as folder:
        if arguments.hour:
            print(table(race(arguments.folder, Path(folder), peers), COLUMNS))
            return
        rows = trials(films(arguments.folder, held_out=not arguments.tuning), Path(folder), peers)
    groups = {fault: (fault,) for fault in FAULTS} | {"all of these": FAULTS, UNRELATED: (UNRELATED,)}
    print(table([line for label, faults in groups.items() for line in summary(rows, label, faults)], COLUMNS))
    if arguments.show:
        own = [row for row in rows if row["engine"] == "whisperapp"]
        failed = [row for row in own if (not row["refused"] if row["fault"] == UNRELATED else row["right"] < SUCCESS)]
        print(*failed, sep="\n")


if __name__ == "__main__":
    main()
