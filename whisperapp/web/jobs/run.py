"""Run one claimed job, from its last checkpoint to its end."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from threading import Event
from typing import IO, Any

from ...options import Options
from ...pipeline.reader import open_recording
from ...stream import Stream
from ...transcriber import Transcriber
from ...transcript import Segment, Transcript
from ..monitor import Report
from ..pool import ModelPool
from ..refusals import Refusal
from .claims import ClaimLost, Claims
from .database import Database
from .job import Job

POLL_SECONDS = 0.25  # How soon a cancellation is noticed.
RETRY_SECONDS = 1.0
TOLERANCE = 0.02  # Seconds by which rounding may put a segment's edge past its window's.
LAST_SECONDS = 1.0  # No checkpoint lies this near the end, as there would be nothing to resume with.
TOO_SHORT_TO_DETECT = 20.0  # Seconds. So short a rest keeps the job's language; a longer one may be in another.


class JobRun:
    def __init__(
        self, job: Job, source: str, claims: Claims, database: Database, pool: ModelPool, stopping: Event
    ) -> None:
        self._job, self._source, self._claims, self._database = job, source, claims, database
        self._pool, self._stopping = pool, stopping
        self.report = Report("job", job.id, job.model, arrived=job.created_at)

    def run(self) -> None:
        with suppress(ClaimLost):
            try:
                transcript = self._work()
                self._insist(lambda: self._claims.finish(self._job.id, transcript))
                self.report.succeed(transcript)
            except ClaimLost:
                raise
            except BaseException as error:
                if self._stopping.is_set():  # The model was closed under it, which is no fault of the job's.
                    return
                reason = self.report.fail(error).detail.replace(self._source, self._job.model)
                self._insist(lambda: self._claims.fail(self._job.id, reason))

    def _work(self) -> Transcript:
        job, options = self._job, Options.parse(**self._job.options)
        transcriber = self._insist(lambda: self._pool.acquire(self._source))
        try:
            self.report.started = time.time()
            if job.done:
                return replace(self._resume(transcriber, options), model=job.model)
            return replace(self._transcribe(transcriber, options, job.options), model=job.model)
        finally:
            self._pool.release(self._source)

    def _transcribe(self, transcriber: Transcriber, options: Options, given: dict[str, Any]) -> Transcript:
        with self._open() as file, transcriber.stream(file, **given) as stream:
            self._follow(stream, options)
            return stream.transcript()

    def _resume(self, transcriber: Transcriber, options: Options) -> Transcript:
        """Transcribe the rest, and then do what needs the whole recording."""
        job, earlier = self._job, self._claims.stored_segments(self._job.id)
        with self._open() as file, open_recording(file, options) as recording:
            track, shot_changes = recording.track, recording.shot_changes() if options.shot_changes else []
        rest = self._transcribe(transcriber, options, _remaining_options(job, options, track))
        transcript = replace(
            rest,
            segments=_numbered(earlier + rest.segments, 0),
            language=job.language or rest.language,
            language_probability=rest.language_probability if job.language in (None, rest.language) else None,
            options=options.changed(),
            warnings=self._all_warnings(rest.warnings),
            shot_changes=shot_changes,
        )
        if options.speakers is None:
            return transcript
        with self._open() as file:
            return transcriber.label_speakers(transcript, file, **job.options)

    def _open(self) -> IO[bytes]:
        return self._database.open_recording(self._job.id, self._job.name)

    def _follow(self, stream: Stream, options: Options) -> None:
        """Store segments as they come, each time together with the second from which to resume."""
        job, pending = self._job, list[Segment]()
        stored_until, count = max(job.done, options.start), job.segment_count
        while True:
            pending += stream.poll(POLL_SECONDS)
            progress = stream.progress
            pending += stream.poll(0)  # Now all before `progress.done` is here.
            if stream.finished:
                return
            self._claims.check(job.id)
            cut = clean_cut(pending, progress.done)
            end = min(options.end or math.inf, progress.total or math.inf)
            if not stored_until < cut < end - LAST_SECONDS:
                continue
            ready = [segment for segment in pending if _lies_before(segment, cut)]
            language = job.language or (stream.language if ready else None)
            warnings = self._all_warnings(stream.warnings)
            part = Transcript(_numbered(ready, count), language, cut, warnings=warnings)
            with suppress(Refusal):  # The disk is full; the segments stay here until there is room.
                self._claims.checkpoint(job.id, part, progress.total)
                pending = [segment for segment in pending if not _lies_before(segment, cut)]
                stored_until, count = cut, count + len(ready)

    def _all_warnings(self, latest: list[str]) -> list[str]:
        return list(dict.fromkeys([*self._job.warnings, *latest]))

    def _insist[T](self, action: Callable[[], T]) -> T:
        """An accepted job waits for room in memory or on the disk, where a direct request would be refused."""
        while True:
            try:
                return action()
            except Refusal:
                if self._stopping.wait(RETRY_SECONDS):
                    raise ClaimLost from None
                self._claims.check(self._job.id)


def _remaining_options(job: Job, options: Options, track: int | None) -> dict[str, Any]:
    """The options for the part that is not yet stored."""
    remaining = {**job.options, "start": job.done, "shot_changes": False}
    if job.segment_count:
        remaining["prefix"] = None
    left = min(options.end or math.inf, job.total or math.inf) - job.done
    is_allowed = not options.multilingual and (job.language in ("zh", "yue") or not options.chinese_script)
    if job.language and is_allowed and left <= TOO_SHORT_TO_DETECT:
        remaining |= {"language": job.language, "track": track}  # A language alone could choose another track.
    if options.speakers is not None:  # Voices must be compared over the whole recording.
        remaining |= {"speakers": None, "speaker_names": (), "word_timestamps": True}
    return remaining


def clean_cut(segments: list[Segment], latest: float) -> float:
    """The last time up to `latest` that lies inside no segment. Those of different channels overlap."""
    for segment in sorted(segments, key=lambda segment: -segment.start):
        if segment.start + TOLERANCE < latest < segment.end - TOLERANCE:
            latest = segment.start
    return latest


def _lies_before(segment: Segment, cut: float) -> bool:
    return segment.start + segment.end < 2 * cut


def _numbered(segments: list[Segment], first: int) -> list[Segment]:
    return [replace(segment, id=number) for number, segment in enumerate(segments, first)]
