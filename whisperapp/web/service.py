"""What all requests share. It needs no web server, so a page that others mount can use it too."""

import atexit
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

from ..errors import OptionError
from ..transcriber import Transcriber
from .admission import Admission
from .catalogue import Catalogue
from .jobs.database import Database
from .jobs.dispatcher import Dispatcher
from .jobs.store import JobStore
from .monitor import Monitor
from .pool import ModelPool
from .settings import ServerSettings


class Service:
    def __init__(self, settings: ServerSettings) -> None:
        """Jobs that were stored earlier start to run at once."""
        self.settings = settings
        self.catalogue = Catalogue(settings)
        self.pool = ModelPool(settings)
        self.queue = Admission(settings.max_queue)
        self.monitor = Monitor()
        self._database = Database(settings.data_folder)
        self._dispatcher = Dispatcher(self._database, settings, self.catalogue, self.pool, self.monitor)
        self.jobs = JobStore(self._database, settings, self.catalogue, self.monitor, self._dispatcher.wake)
        self._add_gauges()
        atexit.register(self.close)

    @contextmanager
    def model(self, name: str, task: str = "transcribe") -> Iterator[tuple[str, Transcriber]]:
        """The model that a client's name stands for, with its public name. Entering may take minutes."""
        name = self.catalogue.choose(name, task)
        source = self.catalogue.sources[name]
        transcriber = self.pool.acquire(source)
        try:
            yield name, transcriber
        except OptionError as error:  # It may name the model, whose folder is not the client's business.
            raise OptionError(str(error).replace(transcriber.model, name)) from error
        finally:
            self.pool.release(source)

    def drain(self) -> None:
        """Take no new work, and leave stored jobs to the next server."""
        self.queue.is_draining = True
        self._dispatcher.stop()

    def close(self) -> None:
        atexit.unregister(self.close)
        self.drain()
        self.queue.is_stopped = True
        self.pool.close()
        self._database.close()

    def _add_gauges(self) -> None:
        gauge, jobs = self.monitor.gauge, self.jobs
        gauge("queue_length", "Uploads, direct requests and live sessions in work", lambda: self.queue.taken)
        gauge("queue_limit", "Most of those at once", lambda: self.queue.places)
        gauge("jobs_queued", "Stored jobs that wait", lambda: jobs.count("queued"))
        gauge("jobs_running", "Stored jobs in work", lambda: jobs.count("running"))
        gauge("stored_bytes", "What stored jobs count toward the quota", jobs.stored_bytes)
        gauge("models_loaded", "Models in memory", lambda: len(self.pool))
        gauge("memory_bytes", "The server's resident memory", lambda: psutil.Process().memory_info().rss)
        gauge("gpu_memory_bytes", "GPU memory that the server holds", self.pool.gpu_bytes)
