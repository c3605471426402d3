"""Share a track's pieces among processes.

Threads would not do: PyAV takes the interpreter's lock four times for each packet, and two threads decode AAC no faster
than one. In MP4 and in Opus a process seeks to its pieces. Elsewhere, and once a piece has not begun where the one
before it ended, each process demuxes the whole file.
"""

import io
import json
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, suppress
from functools import cache, partial
from itertools import repeat
from pathlib import Path
from typing import IO, Any

from .ahead import ReadAhead
from .decoder import Decoded, Piece, TrackDecoder, TrackEnd
from .demuxer import Demuxer

SECONDS_EACH = 150  # Of sound, for a process to be worth starting.
MAX_PROCESSES = 16  # More would only wait for the steps that take the sound in order.
MAX_CHANNELS = 8  # Pieces wait whole, so each process holds memory in proportion.
MAX_BYTE_RATE = 1 << 20  # A second. Beyond it the time goes on passing over the picture, in every process alike.
USUAL_BYTE_RATE = 1 << 14
OWN_PIECES = 1  # Decoded here, while the processes start.
# Left to itself, glibc hands a piece's memory back to the system, and every page of the next one faults.
KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(128 << 20)}


def decoded(demuxer: Demuxer, skip_to: float | None, seconds: float | None, cores: int) -> Generator[Decoded]:
    """All that follows `skip_to`, where the demuxer stands. `seconds` is how much will be read, if that is known."""
    decoder = TrackDecoder(demuxer)
    wanted = _process_count(demuxer, seconds, cores) if cores > 1 and decoder.is_divisible else 0
    # The first window is not delayed: it keeps a core, and does not wait for a copy to be made.
    early = 0 if _in_memory(demuxer.file.raw) else min(wanted, cores - 1)
    with ExitStack() as stack, ExitStack() as running:
        file = cache(partial(_on_disk, demuxer.file.raw, stack))
        processes: dict[int, Iterator[Piece | None]] = {}
        number, first, seeks, seam = 0, OWN_PIECES, True, None
        while True:
            for index in range(len(processes), wanted if number else early):
                share = {"skip_to": skip_to, "first": first + index, "step": wanted, "seeks": seeks}
                processes[index] = repeat(None)
                with suppress(OSError):  # There is no room for a process, or for a copy.
                    processes[index] = _start(file(), demuxer, share, running)
            piece = next(processes[(number - first) % wanted]) if wanted and number >= first else None
            if wanted and number >= first and not (piece and piece.start == seam):
                # If that fails too, the rest is decoded here. A fault in the file is then reported as on one core.
                first, wanted, seeks, processes = number, wanted if seeks else 0, False, {}
                running.close()
                continue
            for each in piece.decoded if piece else decoder.piece(number):
                yield each
                if isinstance(each, TrackEnd):
                    return
            number, seam = number + 1, piece.end if piece else decoder.seam()


def _process_count(demuxer: Demuxer, seconds: float | None, cores: int) -> int:
    raw, size = demuxer.file.raw, demuxer.file.size
    # A frozen or embedded program is its own `sys.executable`.
    if not (hasattr(os, "pread") and Path(sys.executable or "").name.lower().startswith("python")):
        return 0
    if size is None or not (_in_memory(raw) or type(getattr(raw, "raw", raw)) is io.FileIO):
        return 0
    whole = (demuxer.container.duration or 0) / 1e6 or size / USUAL_BYTE_RATE
    if demuxer.layout.nb_channels > MAX_CHANNELS or (size > whole * MAX_BYTE_RATE and demuxer.format != "mov"):
        return 0
    return min(cores, MAX_PROCESSES, int((whole if seconds is None else seconds) / SECONDS_EACH))


def _in_memory(raw: Any) -> bool:
    return type(raw) is io.BytesIO  # A subclass may read something other than it holds.


def _on_disk(raw: Any, stack: ExitStack) -> IO[bytes]:
    if not _in_memory(raw):
        return raw  # type: ignore[no-any-return]
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    copy.write(raw.getvalue())
    copy.flush()
    return copy


def _start(file: IO[bytes], demuxer: Demuxer, share: dict[str, Any], stack: ExitStack) -> Iterator[Piece | None]:
    """A process's pieces, and None for each that it fails to give."""
    task = {"name": demuxer.file.name, "track": demuxer.number, "options": demuxer.options}
    path = [*sys.path, str(Path(__file__).parents[2])]  # An editable install is not on the path.
    process = subprocess.Popen(
        [sys.executable, "-PSm", f"{__package__}.piece_process", json.dumps(task | share)],
        stdin=file,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | KEEP_MEMORY | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, path))},
        pipesize=1 << 20,
    )
    stack.enter_context(process)
    receive: Callable[[], Piece | None] = partial(_receive, process)
    pieces = stack.enter_context(closing(ReadAhead(repeat(receive), threads=1, depth=1)))
    stack.callback(process.kill)
    return pieces


def _receive(process: subprocess.Popen[bytes]) -> Piece | None:
    try:
        return pickle.load(process.stdout)  # type: ignore[arg-type,no-any-return]
    except Exception:  # The process has died, or something else in it has written there.
        process.kill()
        process.stdout.read()  # type: ignore[union-attr]
        return None
