"""One recording's way from its file to its transcript.

Three loops run side by side, joined by queues that keep the windows in order. The first starts each window's decoding,
the second settles its language and starts on its edge, and the third passes it through the stages to the caller.
"""

import asyncio
from collections.abc import Callable
from contextlib import aclosing
from functools import partial

import numpy as np

from ..audio.recording import Recording
from ..transcript import Transcript
from ..windows.window import Window
from .call import Call
from .decoded import Decoded
from .decoder import WindowDecoder
from .edges import Edge, find_edge
from .folding import MERGED_LANGUAGE, may_merge
from .language import LanguageVote
from .output import Output
from .reader import read
from .results import Results
from .switching import LanguageTracker

MOST_UNDECIDED = 8  # Windows that may wait for the vote on the language.

Decoding = asyncio.Task[list[Decoded]]
Settled = tuple[Decoded, asyncio.Task[Edge | None]]


class Pipeline:
    def __init__(self, call: Call, results: Results, index: int = 0, is_watched: bool = False) -> None:
        """`index` counts the call's recordings. `is_watched` says that someone waits for the first segment."""
        self._call, self._results, self._index, self._is_watched = call, results, index, is_watched
        self._options = call.request.options
        self._mends_edges = call.request.may_punctuate and self._options.task == "transcribe"
        self._vote = LanguageVote(call.request.languages)
        self._tracker = LanguageTracker(call.request, self._vote, self._decode, self._classify)
        self._output = Output(call.request, results, self._mends_edges)
        self._lookahead = asyncio.Semaphore(call.lookahead)
        # Each item comes with the time before which no later window starts, and None ends them.
        self._decoding: asyncio.Queue[tuple[Decoding | None, float] | None] = asyncio.Queue()
        self._settled: asyncio.Queue[tuple[list[Settled], float] | None] = asyncio.Queue(call.lookahead)
        self._previous: dict[str | None, list[int]] = {}  # Per channel, the text to condition on.
        self._latest: dict[str | None, Decoded] = {}  # Per channel, the window whose edge is next.
        self._shot_changes: list[float] = []

    async def run(self, source: Callable[[], Recording]) -> None:
        """`source` opens the recording. An error ends this pipeline's results, and no other's."""
        try:
            async with asyncio.TaskGroup() as self._tasks:
                self._tasks.create_task(self._start_windows(partial(self._open, source)))
                self._tasks.create_task(self._settle_languages())
                await self._show_segments()
            await self._finish()
        except Exception as error:
            self._results.fail(error.exceptions[0] if isinstance(error, ExceptionGroup) else error)

    async def _start_windows(self, source: Callable[[], Recording]) -> None:
        first: Decoding | None = None
        last = first
        async with aclosing(read(self._call, source, self._find_shot_changes)) as windows:
            async for window, position in windows:
                task = None
                if window:
                    await self._lookahead.acquire()
                    await self._call.room.acquire()
                    # Alone, a stream's first window gets every core, and does not wait for a batch to fill behind it.
                    after = last if self._options.condition_on_previous_text else first if self._is_watched else None
                    task = last = self._tasks.create_task(self._decode(window, after=after))
                    task.add_done_callback(lambda _: self._call.room.release())
                    first = first or task
                self._decoding.put_nowait((task, position))
        self._decoding.put_nowait(None)

    async def _settle_languages(self) -> None:
        """No window waits for the vote to be decoded, but its text is held back until the vote has settled."""
        vote, held, position = self._vote, list[Decoded](), 0.0
        while item := await self._decoding.get():
            task, position = item
            if task:
                for decoded in await task:
                    held.append(decoded)
                    if not vote.is_settled:
                        vote.add(decoded.languages, decoded.seconds)
                        vote.weigh()
                self._lookahead.release()
            vote.is_settled |= len(held) >= MOST_UNDECIDED and vote.language is not None
            if vote.is_settled or not vote.language:
                await self._pass_on(held, position)
                held = []
        vote.is_settled = True
        await self._pass_on(held, position)
        await self._settled.put(None)

    async def _pass_on(self, windows: list[Decoded], position: float) -> None:
        settled: list[Settled] = []
        for window in windows:
            for decoded in await self._tracker.resolve(window):
                before = self._latest.get(decoded.window.speaker) if self._mends_edges else None
                self._latest[decoded.window.speaker] = decoded
                settled.append((decoded, self._tasks.create_task(find_edge(before, decoded, self._hear))))
        await self._settled.put((settled, position))

    async def _show_segments(self) -> None:
        while item := await self._settled.get():
            settled, position = item
            for decoded, edge in settled:
                await self._output.add(decoded, await edge)
            self._output.show(position, self._vote.language if self._vote.is_settled else None)

    async def _finish(self) -> None:
        recording = self._results.recording
        assert recording
        self._results.update(language=self._vote.language)
        transcript = Transcript(
            segments=await self._output.finish(),
            language=self._vote.language,
            duration=recording.duration or 0.0,
            language_probability=self._vote.probability,
            model=self._call.engine.name,
            options=self._options.changed(),
            track=recording.track,
            frame_rate=recording.frame_rate,
            warnings=list(recording.warnings),
            shot_changes=self._shot_changes,
        )
        self._results.update(transcript=transcript)

    async def _decode(
        self, window: Window, language: str | None = None, after: Decoding | None = None
    ) -> list[Decoded]:
        """A window, or the parts that it had to be cut into. Without a language, it goes by its own sound."""
        if after:
            await asyncio.wait([after])
        previous = [] if language else self._previous.get(window.speaker)
        merges = not language and may_merge(self._call, window) and await self._tracker.expects(MERGED_LANGUAGE, window)
        guess = (lambda *_: language) if language else self._tracker.guess
        outcome = await WindowDecoder(self._call, window, self._index, previous, merges).run(guess)
        if isinstance(outcome, Decoded):
            if not language:
                self._remember(outcome)
            return [outcome]
        if self._options.condition_on_previous_text:
            return [decoded for part in outcome for decoded in await self._decode(part, language)]
        parts = await asyncio.gather(*(self._decode(part, language) for part in outcome))
        return [decoded for part in parts for decoded in part]

    def _remember(self, decoded: Decoded) -> None:
        """A doubtful window is not passed on, so that it cannot infect the next."""
        speaker, segments = decoded.window.speaker, decoded.segments
        if self._options.condition_on_previous_text and segments:
            is_sound = not any(segment.doubtful for segment in segments) and segments[0].temperature < 0.5
            tokens = [token for segment in segments for token in segment.tokens]
            self._previous[speaker] = (self._previous.get(speaker, []) + tokens)[-448:] if is_sound else []

    async def _classify(self, window: Window) -> np.ndarray | None:
        return await WindowDecoder(self._call, window, self._index).languages()

    async def _hear(self, window: Window, language: str) -> str:
        return await WindowDecoder(self._call, window, self._index).text(language)

    def _open(self, source: Callable[[], Recording]) -> Recording:
        self._results.update(recording=(recording := source()))
        return recording

    def _find_shot_changes(self, recording: Recording) -> None:
        if self._options.shot_changes:
            self._shot_changes = recording.shot_changes()
