"""One recording in progress. Its windows finish in any order; it settles their language and their order."""

from collections.abc import Iterable
from dataclasses import replace

from ..audio.recording import Recording
from ..decoding.attempt import Impression
from ..decoding.language import LanguageVote
from ..decoding.reading import Outcome, Reading
from ..transcript import Segment
from ..windows.window import Window
from .queue import Call, Queue, Task


class Job:
    def __init__(self, queue: Queue, call: Call) -> None:
        self.queue, self.call, self.options = queue, call, call.request.options
        self.recording: Recording | None = None
        self.segments: list[Segment] = []  # Final, in order.
        self.position = 0.0  # All before this time is final.
        self.error: BaseException | None = None
        self.vote = LanguageVote(call.request.languages)
        self._tasks: list[Task] = []  # In the order they were cut, until their segments are final.
        self._ahead: list[Segment] = []  # Final, but another channel may yet have something earlier.
        self._previous: dict[str | None, list[int]] = {}  # Per speaker, the text to condition on.
        self._cut_to = 0.0
        self._is_cut = self._is_opened = self._has_begun = False

    @property
    def is_complete(self) -> bool:
        return self._is_cut and not self._tasks

    @property
    def is_stopped(self) -> bool:
        return self.error is not None or self.call.is_cancelled or self.queue.is_closed

    @property
    def unfinished(self) -> int:
        return sum(task.segments is None for task in self._tasks)

    def add(self, windows: Iterable[Window], cut_to: float, is_last: bool) -> None:
        """Take newly cut windows, and word that no later one starts before `cut_to`."""
        with self.call.changed:
            if self.is_stopped:
                return
            for window in windows:
                opening = not self._is_opened and bool(window.speech.any())
                self._is_opened |= opening
                self._tasks.append(Task(self, replace(window, opening=opening)))
                self.call.unfinished += 1
            self._cut_to, self._is_cut = cut_to, is_last
            self._advance(urgent=False)

    def reading(self, task: Task, impression: Impression, folded: bool) -> Reading:
        """A window does not wait for the language: it goes by its own sound, and is read again if that was wrong."""
        with self.call.changed:
            task.languages = self.call.request.shortlisted(impression.languages)
            settled = self.vote.language if self.vote.is_settled else None
            task.language = task.language or settled or self.vote.likeliest(task.languages)
            previous = self._previous.get(task.window.speaker, [])
            return Reading(self.call.request, task.window, impression, task.language, previous, folded)

    def finish(self, task: Task, outcome: Outcome) -> None:
        with self.call.changed:
            if self.is_stopped:
                return
            if outcome.instead:
                at = self._tasks.index(task)
                self._tasks[at : at + 1] = [Task(self, part) for part in outcome.instead]
            else:
                task.segments = outcome.segments
                self._remember(task.window.speaker, outcome.segments)
            self.call.unfinished += len(outcome.instead) - 1
            self._has_begun = True
            self._advance(urgent=True)

    def fail(self, error: BaseException) -> None:
        with self.call.changed:
            if self.error is None and not self.is_complete:
                self.error = error
                self.call.unfinished -= self.unfinished
                self._tasks = []
                self._is_cut = False
            self.call.changed.notify_all()

    def _remember(self, speaker: str | None, segments: list[Segment]) -> None:
        """A doubtful window is not passed on, so that it cannot infect the next."""
        if self.options.condition_on_previous_text and segments:
            is_sound = not segments[0].doubtful and segments[0].temperature < 0.5
            tokens = [token for segment in segments for token in segment.tokens]
            self._previous[speaker] = (self._previous.get(speaker, []) + tokens)[-448:] if is_sound else []

    def _advance(self, urgent: bool) -> None:
        self._count_votes()
        self._release()
        unfinished = [task for task in self._tasks if task.segments is None]
        # Alone, the first window gets every core, and does not wait for a batch to fill behind it.
        is_awaited = self.call.is_watched and not self._has_begun
        if self.options.condition_on_previous_text or is_awaited:
            unfinished = [] if any(task.is_queued for task in unfinished) else unfinished[:1]
        for task in reversed(unfinished) if urgent else unfinished:
            if not task.is_queued:
                self.queue.put(task, urgent)
        self.call.changed.notify_all()

    def _count_votes(self) -> None:
        for task in self._tasks:
            if task.segments is None or self.vote.is_settled:
                return
            if not task.is_counted:
                task.is_counted = True
                self._count(task, sum(segment.end - segment.start for segment in task.segments))
        if self._is_cut and not self.options.multilingual:
            self.vote.is_settled = True

    def _count(self, task: Task, seconds: float) -> None:
        if not self.options.multilingual:
            self.vote.add(task.languages, seconds)
            self.vote.weigh()
        elif seconds:
            self._insist(task, self.vote.likeliest(task.languages))
            self.vote.add(task.languages, seconds)

    def _insist(self, task: Task, language: str) -> None:
        """Have a finished window read again unless it was read in this language."""
        if task.language != language:
            task.language, task.segments, task.is_queued = language, None, False
            self.call.unfinished += 1
            self._previous.clear()

    def _release(self) -> None:
        if self.vote.is_settled and self.vote.language:
            for task in self._tasks:
                if task.segments is not None:
                    self._insist(task, self.vote.language)
        while self._tasks and self._is_final(self._tasks[0]):
            self._ahead += self._tasks.pop(0).segments or []
        self.position = min([self._cut_to, *(task.window.start for task in self._tasks)])
        self._ahead.sort(key=lambda segment: segment.start)
        while self._ahead and (self._ahead[0].start <= self.position or self.is_complete):
            self.segments.append(replace(self._ahead.pop(0), id=len(self.segments)))

    def _is_final(self, task: Task) -> bool:
        if task.segments is None:
            return False
        return self.vote.is_settled or (task.is_counted and (self.options.multilingual or not task.segments))
