"""The thread that starts queued jobs, recovers those of dead servers, and clears away what has expired."""

import logging
import time
from contextlib import suppress
from threading import Event, Thread

from ...errors import ModelError
from ..catalogue import Catalogue
from ..monitor import Monitor
from ..pool import ModelPool
from ..refusals import Refusal
from ..settings import ServerSettings
from .claims import Claims
from .database import Database
from .run import JobRun

LOOK_SECONDS = 1.0  # Between looks for what other servers have queued or dropped.
SWEEP_SECONDS = 60.0


class Dispatcher:
    def __init__(
        self, database: Database, settings: ServerSettings, catalogue: Catalogue, pool: ModelPool, monitor: Monitor
    ) -> None:
        self._database, self._pool, self._monitor = database, pool, monitor
        self._claims = Claims(database, settings, catalogue.sources.values(), monitor)
        self._default = catalogue.sources[catalogue.default]
        self._woken, self._stopping = Event(), Event()
        self._next_recovery = self._next_sweep = 0.0
        Thread(target=self._run, name="whisperapp-dispatcher", daemon=True).start()

    def wake(self) -> None:
        self._woken.set()

    def stop(self) -> None:
        """Put the running jobs back in the queue. Each goes on from its last checkpoint, here or on another server."""
        with self._database.lock, suppress(Refusal):
            self._stopping.set()
            self.wake()
            if self._database.exists():
                self._claims.release_all()

    def _run(self) -> None:
        last_fault = ""
        while not self._stopping.is_set():
            self._woken.clear()
            try:
                if self._database.exists():
                    self._tidy()
                    self._start_jobs()
            except Exception as error:  # Such as a full disk, which may pass.
                if str(error) != last_fault and not self._stopping.is_set():
                    logging.getLogger(__name__).error("jobs cannot be started: %s", error)
                last_fault = str(error)
            self._woken.wait(LOOK_SECONDS)

    def _tidy(self) -> None:
        now = time.monotonic()
        if now >= self._next_recovery:
            self._next_recovery = now + LOOK_SECONDS
            self._claims.recover()
        if now >= self._next_sweep:
            self._next_sweep = now + SWEEP_SECONDS
            self._claims.expire()
            self._database.remove_strays()

    def _start_jobs(self) -> None:
        # Before any claim, since a server that dies while loading its default model was not killed by a job.
        if not self._pool.has_loaded(self._default) and self._claims.is_wanted(self._default):
            with suppress(ModelError, Refusal):  # The job meets the same error, and reports it.
                self._pool.load(self._default)
        while True:
            with self._database.lock:
                if self._stopping.is_set() or not (claimed := self._claims.take()):
                    return
            run = JobRun(*claimed, self._claims, self._database, self._pool, self._stopping)
            Thread(target=self._run_job, args=(run,), name="whisperapp-job", daemon=True).start()

    def _run_job(self, run: JobRun) -> None:
        try:
            run.run()
        finally:
            if run.report.outcome != "cancelled" or not self._stopping.is_set():
                self._monitor.record(run.report)
            self.wake()
