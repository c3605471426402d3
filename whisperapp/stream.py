"""A transcription as its caller sees it while it runs."""

from collections import deque
from collections.abc import Callable, Iterator
from typing import Self

from .errors import ModelError
from .scheduling.job import Job
from .transcript import Progress, Segment, Transcript

ProgressCallback = Callable[[Progress], object]


class Stream(Iterator[Segment]):
    """Segments in order, as they become final."""

    def __init__(self, job: Job, model: str, progress: ProgressCallback | None, index: int = 0) -> None:
        self._job, self._model, self._report, self._index = job, model, progress, index
        self._fetched, self._unread = 0, deque[Segment]()
        self._reported: Progress | None = None

    @property
    def language(self) -> str | None:
        """The spoken language, or None if there is no speech. This waits until the first speech has been read."""
        job = self._job
        with job.call.changed:
            job.call.changed.wait_for(lambda: job.vote.is_settled or job.segments or self._has_ended)
            return job.vote.language

    @property
    def duration(self) -> float | None:
        """The recording's length. Until its end has been read, this is what its header says, if anything."""
        return self._job.recording.duration if self._job.recording else None

    @property
    def progress(self) -> Progress:
        job, total = self._job, self.duration
        done = total if job.is_complete and total is not None else min(job.position, total or job.position)
        return Progress(done, total, self._index)

    @property
    def finished(self) -> bool:
        """Whether every segment has been handed out, or the stream has been closed."""
        job = self._job
        return job.call.is_cancelled or (job.is_complete and self._fetched == len(job.segments) and not self._unread)

    def poll(self, timeout: float | None = None) -> list[Segment]:
        """The segments that have become ready, after waiting up to `timeout` seconds for any news."""
        self._fetch(timeout)
        segments = list(self._unread)
        self._unread.clear()
        return segments

    def __next__(self) -> Segment:
        while not self._unread:
            self._fetch(None)
            if self.finished:
                raise StopIteration
        return self._unread.popleft()

    def transcript(self) -> Transcript:
        """Wait for the end, and return all of it."""
        for _ in self:
            pass
        job, recording = self._job, self._job.recording
        if recording is None or not job.is_complete:
            raise ModelError("the stream was closed before its end")
        return Transcript(
            segments=job.segments,
            language=job.vote.language,
            duration=recording.duration or 0.0,
            language_probability=job.vote.probability,
            model=self._model,
            options=job.options.changed(),
            track=recording.track,
            frame_rate=recording.frame_rate,
            warnings=list(recording.warnings),
        )

    def close(self) -> None:
        """Stop the work. Any thread may call this."""
        self._job.queue.cancel(self._job.call)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def _has_ended(self) -> bool:
        return self._job.is_complete or self._job.is_stopped

    def _fetch(self, timeout: float | None) -> None:
        job = self._job

        def has_news() -> bool:
            moved = self._report is not None and self.progress != self._reported
            return bool(self._unread) or len(job.segments) > self._fetched or moved or self._has_ended

        try:
            with job.call.changed:
                job.call.changed.wait_for(has_news, timeout)
                self._unread += job.segments[self._fetched :]
                self._fetched, progress = len(job.segments), self.progress
            if self._report and progress != self._reported:
                self._reported = progress
                self._report(progress)
        except BaseException:  # Ctrl-C, or a callback that raises in order to cancel.
            self.close()
            raise
        if not self._unread and job.is_stopped and not (job.is_complete or job.call.is_cancelled):
            raise job.error or ModelError("this transcriber was closed before the end of the recording")
