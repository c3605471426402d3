"""Threads that decode and cut a call's recordings ahead of the workers, but never far ahead."""

from collections.abc import Callable
from queue import SimpleQueue
from threading import Thread

from ..audio.recording import Recording
from ..models.threads import set_torch_threads
from ..windows.cutter import Cutter
from .job import Job


class Feeder:
    def __init__(self, threads: int, lookahead: int) -> None:
        """Recordings are read in the order given, `threads` at a time, until `lookahead` windows are unfinished."""
        self._unstarted, self._lookahead = threads, lookahead
        self._jobs: SimpleQueue[tuple[Job, Callable[[], Recording]] | None] = SimpleQueue()

    def add(self, job: Job, open_recording: Callable[[], Recording]) -> None:
        self._jobs.put((job, open_recording))
        if self._unstarted:
            self._unstarted -= 1
            # A daemon, because a read from a pipe may never return.
            Thread(target=self._run, name="whisperapp-feeder", daemon=True).start()

    def close(self) -> None:
        self._jobs.put(None)

    def _run(self) -> None:
        set_torch_threads(1)
        while work := self._jobs.get():
            job, open_recording = work
            try:
                if self._wait_for_room(job):
                    with open_recording() as job.recording:
                        self._cut(job, job.recording)
            except Exception as error:
                job.fail(error)
        self.close()  # For the next thread.

    def _cut(self, job: Job, recording: Recording) -> None:
        options = job.options
        cutters = [Cutter(options.start, speaker, options.vad, options.multilingual) for speaker in recording.speakers]
        for block in recording.blocks():
            windows = [
                window for cutter, samples in zip(cutters, block, strict=True) for window in cutter.feed(samples)
            ]
            job.add(windows, min(cutter.position for cutter in cutters), is_last=False)
            if not self._wait_for_room(job):
                return
        windows = [window for cutter in cutters for window in cutter.finish()]
        job.add(windows, cutters[0].position, is_last=True)

    def _wait_for_room(self, job: Job) -> bool:
        """False if the job was stopped."""

        def has_room() -> bool:
            # Windows that depend on one another run singly, which leaves the batch to other recordings.
            if job.options.condition_on_previous_text:
                return job.unfinished < 2
            return job.call.unfinished < self._lookahead

        with job.call.changed:
            job.call.changed.wait_for(lambda: job.is_stopped or has_room())
        return not job.is_stopped
