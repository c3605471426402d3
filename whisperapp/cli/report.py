"""Show a run's progress, and sum it up."""

import re
import time
from pathlib import Path
from typing import Any, Self

from ..batch.inputs import Input
from ..batch.items import WorkItem
from ..batch.outputs import Outputs
from ..errors import WhisperAppError
from ..subtitles.times import clock
from ..transcript import Segment, Transcript
from .console import SafeStream, printable, say
from .settings import Messages

MOST_LISTED = 5  # Of the skipped files, and of those to review.
UNSURE = 0.4  # A word less probable than this is often wrong.
WORTH_A_LOOK = 0.08  # The share of a file's words that may be unsure before it is named.
LOG_INTERVAL = 30  # Seconds between lines of progress where there is no terminal to draw a bar on.


class Report:
    """A context for each pass over the inputs; with --watch there are many."""

    def __init__(self, messages: Messages, outputs: Outputs) -> None:
        self._messages, self._segments_to = messages, "stderr" if outputs.to_stdout else "stdout"
        self._said: set[str] = set()  # A folder that cannot be written in fails each of its files alike.
        self._is_watching = False
        self._bar: Any = None
        self._reset()

    def _reset(self) -> None:
        self.failures = self._skipped = self._finished = self._count = 0
        self._seconds = 0.0  # Of the recordings that are finished.
        self._to_review: list[tuple[float, str]] = []
        # Progress counts bytes, which are known without opening every file first.
        self._left: dict[WorkItem, float] = {}
        self._total = self._total_left = 0.0
        self._began = self._logged = time.monotonic()
        self._working_since: float | None = None

    def __enter__(self) -> Self:
        self._reset()
        return self

    def __exit__(self, kind: type | None, *_: object) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None
        if kind is None:
            self._sum_up()

    def start_watching(self, folders: list[str]) -> None:
        self._is_watching = True
        self._note(f"Watching {', '.join(folders)}; Ctrl-C stops")

    def failed(self, error: WhisperAppError, item: WorkItem | None = None) -> None:
        self.failures += 1
        if item:
            self._set_share(item, 1.0)
        self.warned(f"whisperapp: {_naming(item.input, str(error)) if item else error}")

    def warned(self, message: str) -> None:
        """Shown also with --quiet."""
        if message not in self._said:
            self._said.add(message)
            self._print(message)

    def skipped(self, message: str) -> None:
        if not self._is_watching:
            self._skipped += 1
            if self._skipped <= MOST_LISTED:
                self._note(f"Skipped {message}")

    def planned(self, item: WorkItem) -> None:
        """A dry run's result, so it goes to standard output."""
        source = item.text.path if item.text else item.input.name
        for ending, reason in item.endings.items():
            named = item.input.folder / f"{item.stem or item.base + '.LANGUAGE'}{ending}"
            target = "standard output" if self._segments_to == "stderr" else named
            say(f"{source} -> {target}" + (f" (replaced: {reason})" if reason else ""), "stdout")

    def started(self, items: list[WorkItem]) -> None:
        self._count = len(items)
        self._left = {item: _weight(item) for item in items}
        self._total = self._total_left = sum(self._left.values())

    def advanced(self, item: WorkItem, share: float) -> None:
        now = time.monotonic()
        if self._working_since is None:  # Not sooner: loading a model may draw a bar of its own.
            self._working_since = self._logged = now
        self._set_share(item, share)
        if not self._bar and now - self._logged > LOG_INTERVAL:
            self._logged = now
            self._note(f"{1 - self._total_left / self._total:.0%} done{self._time_left()}")

    def finished(self, item: WorkItem, transcript: Transcript, written: list[Path]) -> None:
        from ..audio.damage import is_loss

        self._finished += 1
        self._seconds += transcript.duration
        self._set_share(item, 1.0)
        name = item.input.name
        if self._messages.verbose:
            for segment in transcript.segments:
                line = f"[{clock(segment.start)} --> {clock(segment.end)}] {segment.text.strip()}"
                self._print(line) if self._bar and SafeStream("stdout").isatty() else say(line, self._segments_to)
        if written:
            count = f"[{self._finished}/{self._count}] " if self._count > 1 else ""
            source, targets = item.text.path if item.text and item.input.is_file else name, ", ".join(map(str, written))
            self._note(
                f"{count}{source} -> {targets}{_remark(item, transcript)}{'' if self._bar else self._time_left()}"
            )
        for warning in transcript.warnings:
            (self.warned if not item.text and is_loss(warning) else self._note)(f"{name}: {warning}")
        for passage in transcript.unaligned:
            self._note(f"{name}: not heard in the recording: {' '.join(passage.split()):.200}")
        if concern := _concern(transcript):
            self._to_review.append((concern[0], f"{name}: {concern[1]}"))

    def _set_share(self, item: WorkItem, share: float) -> None:
        left = min(self._left[item], _weight(item) * max(1 - share, 0))
        self._total_left -= self._left[item] - left
        self._left[item] = left
        # Importing rich would take a short run a noticeable share of its time.
        has_run_a_while = self._working_since is not None and time.monotonic() - self._working_since > 0.5
        opens = not self._bar and has_run_a_while and not self._messages.quiet and SafeStream("stderr").isatty()
        if opens:
            self._bar = _start_bar(self._total)
        if self._bar:
            files = f"{self._finished}/{self._count} files" if self._count > 1 else printable(item.input.path.name)
            left_over = self._time_left().removeprefix(", ")
            self._bar.update(
                0, completed=self._total - self._total_left, description=files, left=left_over, refresh=opens
            )

    def _time_left(self) -> str:
        done = self._total - self._total_left
        if self._working_since is None or done <= 0 or self._total_left < 1:
            return ""
        return f", about {_length((time.monotonic() - self._working_since) * self._total_left / done)} left"

    def _sum_up(self) -> None:
        if self._finished + self._skipped + self.failures > 1 and (self._count > 1 or self._skipped > 1):
            took = f" ({_length(self._seconds)} of audio in {_length(time.monotonic() - self._began)})"
            skipped = f", {self._skipped} skipped (see --redo)" if self._skipped else ""
            failed = f", {self.failures} failed" if self.failures else ""
            self._note(f"{self._finished} done{took if self._finished else ''}{skipped}{failed}")
        for _, line in sorted(self._to_review, reverse=True)[:MOST_LISTED]:
            self._note(f"Review {line}")

    def _note(self, text: str) -> None:
        if not self._messages.quiet:
            self._print(text)

    def _print(self, text: str) -> None:
        if self._bar:
            self._bar.console.print(printable(text), markup=False, emoji=False, highlight=False, soft_wrap=True)
        else:
            say(text)


def _start_bar(total: float) -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    name, left = TextColumn("{task.description:.40}", markup=False), TextColumn("{task.fields[left]}")
    console = Console(file=SafeStream("stderr"))  # type: ignore[arg-type]
    quiet = {"transient": True, "redirect_stdout": False, "redirect_stderr": False}
    bar = Progress(name, BarColumn(), TaskProgressColumn(), left, console=console, refresh_per_second=4, **quiet)  # type: ignore[arg-type]
    bar.add_task("", total=total, left="")
    bar.start()
    return bar


def _naming(input: Input, message: str) -> str:
    """Audio that came through a pipe, or went to a worker as bytes, had no name of its own."""
    for nameless in ("<stdin>", "the input"):
        message = re.sub(f"^{nameless}|(?<=^cannot read ){nameless}", lambda _: input.name, message)
    is_named = any(printable(name) in printable(message) for name in (input.name, input.path.name))
    return message if is_named else f"{input.name}: {message}"


def _remark(item: WorkItem, transcript: Transcript) -> str:
    """What aligning did to a subtitle file, or why outputs were written again."""
    if item.script and item.script.is_subtitles and not item.text and isinstance(cues := item.script.content(), list):
        from ..alignment.describe import describe

        return f" ({describe(cues, transcript.segments)})"
    reasons = {reason for reason in item.endings.values() if reason and not reason.startswith("--")}
    return f" (again, as {min(reasons)})" if reasons else ""


def _weight(item: WorkItem) -> float:
    return 1.0 if item.text else max(item.owner.size, 1.0)


def _concern(transcript: Transcript) -> tuple[float, str] | None:
    """How much a transcript needs review, and why."""
    if not transcript.segments:
        return 1.0, "no speech was found"
    if doubtful := [segment for segment in transcript.segments if segment.doubtful]:
        first = f"{', '.join(doubtful[0].doubts)} at {clock(doubtful[0].start)[:-4]}"
        share = _speech(doubtful) / max(_speech(transcript.segments), 1e-3)
        return 1.0 + share, f"{len(doubtful)} of {len(transcript.segments)} segments are doubtful (first: {first})"
    words = [word for segment in transcript.segments for word in segment.words]
    unsure = [word for word in words if word.probability < UNSURE]
    if len(unsure) > max(WORTH_A_LOOK * len(words), 1):
        share = len(unsure) / len(words)
        return share, f"{share:.0%} of its words are unsure (first at {clock(unsure[0].start)[:-4]})"
    return None


def _speech(segments: list[Segment]) -> float:
    return sum(segment.end - segment.start for segment in segments)


def _length(seconds: float) -> str:
    if seconds < 100:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
