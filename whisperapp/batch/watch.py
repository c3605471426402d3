"""Keep folders done as recordings arrive and change."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import watchfiles

from ..errors import AudioError
from .inputs import Failed, Input, find_inputs, is_media
from .snapshots import file_state

SETTLE = 5.0  # Seconds that a file must stay the same, before its copy counts as complete.
RESCAN = 30.0  # Seconds between scans without an event, as a network share sends none.
TICK = 1.0


def watch(
    folders: Sequence[str], output: Path | None, carry_out: Callable[[list[Input]], set[Input]], failed: Failed
) -> None:
    """`carry_out` returns the inputs that failed. Those are tried again only when they change."""
    arrivals, scanned = Arrivals(), -RESCAN
    if output:
        with suppress(OSError):  # Then each recording gets the error.
            output.mkdir(parents=True, exist_ok=True)
    for changed in _changes([*folders, *([output] if output and output.is_dir() else [])]):
        if changed or arrivals.are_settling or time.monotonic() - scanned > RESCAN:
            inputs, scanned = find_inputs(folders, output, failed, may_be_empty=True), time.monotonic()
            # A new or edited file among the outputs may be a correction, and a deleted one is wanted again.
            touched = {
                os.path.realpath(os.path.dirname(path)) for path in changed if not is_media(os.path.basename(path))
            }
            if ready := arrivals.ready(inputs, touched, scanned):
                arrivals.failures |= carry_out(ready)


class Arrivals:
    """Which recordings are complete, and new or changed since they were last handed out."""

    def __init__(self) -> None:
        self.failures: set[Input] = set()
        self._seen: dict[Input, tuple[object, float]] = {}  # Each one's state, and since when it has had that.
        self._handed_out: set[Input] = set()

    @property
    def are_settling(self) -> bool:
        return len(self._handed_out) < len(self._seen)

    def ready(self, inputs: list[Input], touched: set[str], now: float) -> list[Input]:
        """`touched` are output folders whose recordings should be looked at again."""
        seen = {}
        for each in inputs:
            if state := file_state(each.location):
                before = self._seen.get(each)
                seen[each] = before if before and before[0] == state else (state, now)
        unchanged = {each for each in seen if seen[each] is self._seen.get(each)}
        self._seen = seen
        self.failures &= unchanged
        again = {folder for folder in {each.folder for each in seen} if os.path.realpath(folder) in touched}
        self._handed_out = {each for each in self._handed_out & unchanged if each.folder not in again} | self.failures
        ready = [each for each in seen if each not in self._handed_out and now - seen[each][1] >= SETTLE]
        self._handed_out.update(ready)
        return ready


def _changes(folders: list[str | Path]) -> Iterator[set[str]]:
    """The paths that changed, about once a tick, also when there are none. Hidden files are left out."""
    milliseconds = round(TICK * 1000)
    try:
        for changes in watchfiles.watch(
            *folders,
            watch_filter=None,
            debounce=milliseconds,
            rust_timeout=milliseconds,
            yield_on_timeout=True,
            ignore_permission_denied=True,
        ):
            yield {path for _, path in changes if not os.path.basename(path).startswith(".")}
    except (OSError, RuntimeError) as error:
        raise AudioError(f"cannot watch {folders[0]}: {error}; WATCHFILES_FORCE_POLLING=1 may help") from None
