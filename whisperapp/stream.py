"""A transcription as its caller sees it while it runs."""

from collections import deque
from collections.abc import Callable, Iterator
from typing import Self

from .errors import ModelError
from .pipeline.call import Call
from .pipeline.results import Results
from .transcript import Progress, Segment, Transcript

ProgressCallback = Callable[[Progress], object]


class Stream(Iterator[Segment]):
    """Segments in order, as they become final."""

    def __init__(self, call: Call, results: Results, progress: ProgressCallback | None, index: int = 0) -> None:
        self._call, self._results, self._report, self._index = call, results, progress, index
        self._fetched, self._unread = 0, deque[Segment]()
        self._reported: Progress | None = None
        self._is_closed = False

    @property
    def language(self) -> str | None:
        """The spoken language, or None if there is no speech. This waits until the first speech has been read."""
        results = self._results
        self._call.check_process()
        with results.changed:
            results.changed.wait_for(lambda: results.language or results.has_ended)
            return results.language

    @property
    def duration(self) -> float | None:
        """The recording's length. Until its end has been read, this is what its header says, if anything."""
        return self._results.recording.duration if self._results.recording else None

    @property
    def warnings(self) -> list[str]:
        """What has gone wrong in reading so far."""
        return list(self._results.recording.warnings) if self._results.recording else []

    @property
    def progress(self) -> Progress:
        results, total = self._results, self.duration
        done = total if results.transcript and total is not None else min(results.position, total or results.position)
        return Progress(done, total, self._index)

    @property
    def finished(self) -> bool:
        """Whether every segment has been handed out, or the stream has been closed."""
        is_fetched = self._results.transcript is not None and self._fetched == len(self._results.segments)
        return self._is_closed or (is_fetched and not self._unread)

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
        if self._results.transcript is None:
            raise ModelError("the stream was closed before its end")
        self._fetch(0)  # The end may have come since the last report of progress.
        return self._results.transcript

    def close(self) -> None:
        """Stop the work. Any thread may call this."""
        self._is_closed = True
        self._call.cancel()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _fetch(self, timeout: float | None) -> None:
        results = self._results
        self._call.check_process()

        def has_news() -> bool:
            moved = self._report is not None and self.progress != self._reported
            return bool(self._unread) or len(results.segments) > self._fetched or moved or results.has_ended

        try:
            with results.changed:
                results.changed.wait_for(has_news, timeout)
                self._unread += results.segments[self._fetched :]
                self._fetched, progress, error = len(results.segments), self.progress, results.error
            if self._report and progress != self._reported:
                self._reported = progress
                self._report(progress)
        except BaseException:  # Ctrl-C, or a callback that raises in order to cancel.
            self.close()
            raise
        if error and not self._unread and not self._is_closed:
            raise error
