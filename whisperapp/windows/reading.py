"""From an open recording to its windows."""

from collections.abc import Generator

from ..audio.recording import Recording
from .cutter import Cutter
from .window import Window


def read_windows(
    recording: Recording, start: float, vad: bool, by_utterance: bool, cores: int
) -> Generator[tuple[list[Window], float], None, None]:
    """Yield the windows cut since the last yield, and the time before which no later window starts."""
    cutters = [Cutter(start, speaker, vad, by_utterance) for speaker in recording.speakers]
    for block in recording.blocks():
        windows = [window for cutter, samples in zip(cutters, block, strict=True) for window in cutter.feed(samples)]
        yield windows, min(cutter.position for cutter in cutters)
    yield [window for cutter in cutters for window in cutter.finish()], min(cutter.position for cutter in cutters)
