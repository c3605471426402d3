"""A recording's windows, read on another thread."""

from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import aclosing, closing
from dataclasses import replace

from ..audio.recording import AudioInput, Recording, open_audio
from ..options import Options
from ..threads import iterate_in_thread
from ..windows.reading import read_windows
from ..windows.window import Window
from .call import Call


def open_recording(audio: AudioInput, options: Options) -> Recording:
    chosen = options.sample_rate, options.track, options.split_channels, options.start, options.end
    return open_audio(audio, *chosen, languages=options.language)


async def read(
    call: Call, source: Callable[[], Recording], finish: Callable[[Recording], None] = lambda _: None
) -> AsyncGenerator[tuple[Window | None, float]]:
    """Each window, and the time before which no later one starts. Through a silence, only the time moves on.

    `source` opens the recording. `finish` gets it after its last window, while it is still open.
    """
    options, gpu = call.request.options, call.engine.device if call.engine.device.type == "cuda" else None

    def windows(cores: int) -> Generator[tuple[Window | None, float]]:
        position, has_speech = options.start, False
        with source() as recording:
            reading = read_windows(recording, options.start, options.vad, cores, gpu)
            with closing(reading):
                for cut, cut_to in reading:
                    cut.sort(key=lambda window: window.start)
                    for index, window in enumerate(cut, start=1):
                        opening = not has_speech and bool(window.speech.any())
                        has_speech |= opening
                        position = min(cut_to, cut[index].start) if index < len(cut) else cut_to
                        yield replace(window, opening=opening), position
                    if cut_to > position:
                        yield None, (position := cut_to)
            finish(recording)

    async with call.readers:
        call.reading += 1
        try:
            cores = max(call.engine.plan.readers // call.reading, 1)
            async with aclosing(iterate_in_thread(windows(cores), "reader")) as items:
                async for item in items:
                    yield item
        finally:
            call.reading -= 1
