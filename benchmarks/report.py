"""Score an engine's run, and print results as Markdown tables."""

import math
from dataclasses import asdict
from typing import Any

from .corpus import Item
from .engines import ENGINES, Heard, Job
from .runs import Run
from .scoring import has_words, pooled, score

Row = dict[str, Any]

COLUMNS = {
    "engine": ("Engine", "{}"),
    "speed": ("Times real time", "{:.1f}"),
    "ratio": ("Ratio", "{:.2f}"),
    "wer": ("WER %", "{:.2f}"),
    "wer_above": ("WER above best", "{:+.2f}"),
    "longest_gap": ("Longest gap, words", "{}"),
    "invented": ("No speech, got words", "{0[0]} of {0[1]}"),
    "detected": ("Language right", "{0[0]} of {0[1]}"),
    "megabytes": ("Peak MB", "{:.0f}"),
    "loading": ("Loading s", "{:.1f}"),
}


def accuracy(job: Job, items: list[Item], heard: list[Heard]) -> Row:
    """Recordings without speech are counted apart from the error rate. What was not measured is None."""
    pairs = list(zip(items, heard, strict=True))
    scores = [score(item.text, each.text, item.language) for item, each in pairs]
    spoken = [each for each in scores if each.words]
    invented = [has_words(each.text) for item, each in pairs if not item.text]
    detected = [each.language == item.language for item, each in pairs if job.detect and item.language]
    return {
        "wer": pooled(spoken) if spoken else None,
        "longest_gap": max((each.longest_gap for each in spoken), default=None),
        "invented": (sum(invented), len(invented)) if invented else None,
        "detected": (sum(detected), len(detected)) if detected and any(each.language for each in heard) else None,
        "files": [
            {"audio": item.audio.name} | asdict(marks) | asdict(each)
            for (item, each), marks in zip(pairs, scores, strict=True)
        ],
    }


def speed(job: Job, items: list[Item], run: Run) -> Row:
    return {
        "speed": sum(item.seconds for item in items) / run.seconds,
        "seconds": run.seconds,
        "loading": None if job.engine == "ours-cli" else run.loading,  # The command line's is within its seconds.
        "megabytes": run.megabytes,
    }


def ranked(rows: list[Row]) -> list[Row]:
    """Set each row against the fastest peer and the most accurate one, or with no peer against the first row."""
    rivals = [row for row in rows if ENGINES[row["job"]["engine"]].is_peer] or rows[:1]
    best = min((row["wer"] for row in rivals if row["wer"] is not None), default=math.nan)
    return [
        row | {"wer_above": None if row["wer"] is None else row["wer"] - best, "ratio": _ratio(row, rivals)}
        for row in rows
    ]


def _ratio(row: Row, rivals: list[Row]) -> float | None:
    """A row that includes its loading is set against the rivals' time with theirs."""
    if "seconds" not in row:
        return None
    whole = row["loading"] is None
    return float(min(rival["seconds"] + ((rival["loading"] or 0) if whole else 0) for rival in rivals) / row["seconds"])


def table(rows: list[Row], columns: dict[str, tuple[str, str]]) -> str:
    """`columns` gives each key's heading and format. A column with no values is left out."""
    shown = [
        [heading, *("" if row.get(key) is None else style.format(row[key]) for row in rows)]
        for key, (heading, style) in columns.items()
        if any(row.get(key) is not None for row in rows)
    ]
    padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in shown]
    heading, *lines = zip(*padded, strict=True)
    return "\n".join(f"| {' | '.join(line)} |" for line in [heading, ["-" * len(cell) for cell in heading], *lines])
