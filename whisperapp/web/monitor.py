"""Metrics for Prometheus, and one log line for each piece of work. Neither holds anything that a user wrote or said."""

import logging
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from ..transcript import Transcript
from .refusals import Refusal

SECONDS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 900, 3600, 4 * 3600)
ID_SHOWN = 12  # Characters: enough to find a job's line, and too few to fetch the job.

log = logging.getLogger(__name__)


@dataclass
class Report:
    """How one piece of work went. Times are Unix seconds."""

    kind: Literal["direct", "job", "realtime"]
    id: str = field(default_factory=lambda: f"req_{secrets.token_hex(4)}")
    model: str | None = None
    outcome: Literal["done", "failed", "cancelled"] = "cancelled"
    cause: str | None = None  # A code, since a message may quote a user.
    audio_seconds: float = 0.0
    arrived: float = field(default_factory=time.time)
    started: float | None = None

    def succeed(self, transcript: Transcript) -> None:
        end = min(transcript.options.get("end") or transcript.duration, transcript.duration)
        self.outcome, self.audio_seconds = "done", max(end - transcript.options.get("start", 0), 0)

    def fail(self, error: BaseException) -> Refusal:
        """Gives what the client may know of the error."""
        refusal = Refusal.logged(error)
        self.outcome, self.cause = "failed", refusal.code or refusal.kind
        return refusal


class Monitor:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, description: str, *labels: str) -> Counter:
            return Counter(f"whisperapp_{name}", description, labels, registry=registry)

        def histogram(name: str, description: str) -> Histogram:
            return Histogram(f"whisperapp_{name}", description, ["kind"], registry=registry, buckets=SECONDS)

        self._ended = counter("transcriptions", "Work that has ended", "kind", "outcome")
        self._failures = counter("failures", "Work that has failed", "kind", "cause")
        self._audio = counter("audio_seconds", "Seconds of audio transcribed", "kind", "model")
        self._refusals = counter("refusals", "Requests answered with an error", "status")
        self._waits = histogram("wait_seconds", "From a recording's arrival until a model takes it")
        self._work = histogram("work_seconds", "From then until the end")

    def gauge(self, name: str, description: str, read: Callable[[], float]) -> None:
        Gauge(f"whisperapp_{name}", description, registry=self.registry).set_function(read)

    def count_refusal(self, status: int) -> None:
        self._refusals.labels(status).inc()

    def record(self, report: Report) -> None:
        now = time.time()
        waited, worked = (report.started or now) - report.arrived, now - (report.started or now)
        self._ended.labels(report.kind, report.outcome).inc()
        if report.started:
            self._waits.labels(report.kind).observe(waited)
            self._work.labels(report.kind).observe(worked)
            self._audio.labels(report.kind, report.model).inc(report.audio_seconds)
        if report.cause:
            self._failures.labels(report.kind, report.cause).inc()
        log.info(
            "%s id=%s outcome=%s model=%s audio=%.1fs wait=%.2fs work=%.2fs%s",
            *(report.kind, report.id[:ID_SHOWN], report.outcome, report.model, report.audio_seconds, waited, worked),
            f" cause={report.cause}" if report.cause else "",
        )
