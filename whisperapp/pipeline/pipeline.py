"""One recording: its windows are decoded side by side, and come out in order, in their language, through the stages."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import replace

from ..audio.recording import Recording
from ..threads import in_thread
from ..transcript import Segment, Transcript
from ..windows.window import Window
from .call import Call
from .decoder import Decoded, WindowDecoder
from .language import LanguageVote
from .reader import read
from .results import Results
from .stages import transcript_stages

MOST_UNDECIDED = 8  # Windows that may wait for the vote on the language, with their samples.


class Pipeline:
    def __init__(self, call: Call, results: Results, index: int = 0, is_watched: bool = False) -> None:
        """`index` counts the call's recordings. `is_watched` says that someone waits for the first segment."""
        self._call, self._results, self._index, self._is_watched = call, results, index, is_watched
        self._options = call.request.options
        self._vote = LanguageVote(call.request.languages)
        self._stages = list(transcript_stages(call.request))
        self._lookahead = asyncio.Semaphore(call.lookahead)
        # Each window's decoding in order, with the time before which no later window starts; then None.
        self._in_order: asyncio.Queue[tuple[asyncio.Task[list[Decoded]] | None, float] | None] = asyncio.Queue()
        self._previous: dict[str | None, list[int]] = {}  # Per channel, the text to condition on.
        self._early: list[Segment] = []  # Final, but another channel may yet have something before them.
        self._staged: list[Segment] = []
        self._shot_changes: list[float] = []

    async def run(self, source: Callable[[], Recording]) -> None:
        """`source` opens the recording. An error ends this pipeline's results, and no other's."""

        def opened() -> Recording:
            self._results.update(recording=(recording := source()))
            return recording

        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._start_windows(opened, tasks))
                await self._collect()
            await self._finish()
        except Exception as error:
            self._results.fail(error.exceptions[0] if isinstance(error, ExceptionGroup) else error)

    async def _start_windows(self, source: Callable[[], Recording], tasks: asyncio.TaskGroup) -> None:
        first: asyncio.Task[list[Decoded]] | None = None
        last = first
        async with aclosing(read(self._call, source, self._find_shot_changes)) as windows:
            async for window, position in windows:
                task = None
                if window:
                    await self._lookahead.acquire()
                    await self._call.room.acquire()
                    # Alone, a stream's first window gets every core, and does not wait for a batch to fill behind it.
                    after = last if self._options.condition_on_previous_text else first if self._is_watched else None
                    task = last = tasks.create_task(self._decode(window, after=after))
                    task.add_done_callback(lambda _: self._call.room.release())
                    first = first or task
                self._in_order.put_nowait((task, position))
        self._in_order.put_nowait(None)

    async def _decode(
        self, window: Window, language: str | None = None, after: asyncio.Task[list[Decoded]] | None = None
    ) -> list[Decoded]:
        """A window, or the parts that it had to be cut into."""
        if after:
            await asyncio.wait([after])
        previous = self._previous.get(window.speaker, [])
        outcome = await WindowDecoder(self._call, window, self._index, self._vote, language, previous).run()
        if isinstance(outcome, Decoded):
            self._remember(outcome)
            return [outcome]
        if self._options.condition_on_previous_text:
            return [decoded for part in outcome for decoded in await self._decode(part, language)]
        return [
            each for part in await asyncio.gather(*(self._decode(part, language) for part in outcome)) for each in part
        ]

    def _remember(self, decoded: Decoded) -> None:
        """A doubtful window is not passed on, so that it cannot infect the next."""
        speaker, segments = decoded.window.speaker, decoded.segments
        if self._options.condition_on_previous_text and segments:
            is_sound = not segments[0].doubtful and segments[0].temperature < 0.5
            tokens = [token for segment in segments for token in segment.tokens]
            self._previous[speaker] = (self._previous.get(speaker, []) + tokens)[-448:] if is_sound else []

    async def _collect(self) -> None:
        """Nothing waits for the vote to be decoded, but text is held back until the vote has settled."""
        held: list[Decoded] = []
        position = 0.0
        while item := await self._in_order.get():
            task, position = item
            if task:
                for decoded in await task:
                    self._count(decoded)
                    held.append(decoded)
                self._lookahead.release()
            self._vote.is_settled |= len(held) >= MOST_UNDECIDED and not self._options.multilingual
            if self._vote.is_settled or self._options.multilingual or not any(each.segments for each in held):
                await self._deliver(held, position)
                held = []
        self._vote.is_settled = not self._options.multilingual
        await self._deliver(held, position, is_last=True)

    def _count(self, decoded: Decoded) -> None:
        if not (self._vote.is_settled or self._options.multilingual):
            self._vote.add(decoded.languages, decoded.seconds)
            self._vote.weigh()

    async def _deliver(self, windows: list[Decoded], position: float, is_last: bool = False) -> None:
        for window in windows:
            for decoded in await self._in_its_language(window):
                segments = decoded.segments
                for stage in self._stages:
                    segments = await asyncio.wrap_future(in_thread(stage.feed, decoded.window, segments))
                self._early += segments
        self._early.sort(key=lambda segment: segment.start)
        ready = [segment for segment in self._early if segment.start <= position or is_last]
        del self._early[: len(ready)]
        self._staged += ready
        language = self._vote.language if self._vote.is_settled or self._staged else None
        self._results.update(self._as_asked(ready, len(self._results.segments)), position=position, language=language)

    async def _in_its_language(self, decoded: Decoded) -> list[Decoded]:
        """A window went by its own sound, and is decoded again if the vote differs."""
        language = self._vote.language if self._vote.is_settled else None
        if self._options.multilingual and decoded.segments:
            language = self._vote.likeliest(decoded.languages)
            self._vote.add(decoded.languages, decoded.seconds)
        if language in (None, decoded.language):
            return [decoded]
        self._previous.clear()
        return await self._decode(decoded.window, language)

    def _as_asked(self, segments: list[Segment], first_id: int) -> list[Segment]:
        """A stage may have needed word times that the caller did not ask for."""
        keeps_words = self._options.word_timestamps
        numbered = enumerate(segments, start=first_id)
        return [replace(segment, id=id, words=segment.words if keeps_words else []) for id, segment in numbered]

    def _find_shot_changes(self, recording: Recording) -> None:
        if self._options.shot_changes:
            self._shot_changes = recording.shot_changes()

    async def _finish(self) -> None:
        segments, recording = self._staged, self._results.recording
        assert recording
        for stage in self._stages:
            segments = await asyncio.wrap_future(in_thread(stage.finish, segments))
        transcript = Transcript(
            segments=self._as_asked(segments, 0) if self._stages else self._results.segments,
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
        self._results.update(transcript=transcript, language=transcript.language)
