"""The folder that holds jobs: an SQLite database, the recordings, and a lock for each server that uses it."""

import os
import secrets
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from io import BufferedReader, FileIO
from pathlib import Path
from threading import RLock
from typing import IO, Any

from filelock import FileLock, Timeout

from ..refusals import DISK_FULL, Refusal, StorageError

SCHEMA_VERSION = 1
_SCHEMA = f"""
BEGIN;
CREATE TABLE jobs (
    id TEXT NOT NULL UNIQUE,
    owner TEXT,  -- A hash.
    status TEXT NOT NULL,  -- A job's, or 'arriving' while its recording is being stored.
    server TEXT,  -- The one that is storing or running it.
    crashes INTEGER NOT NULL DEFAULT 0,  -- Servers that died while running it, since it last got further.
    size INTEGER NOT NULL,  -- Bytes, toward the quota.
    name TEXT NOT NULL,
    model TEXT NOT NULL,
    source TEXT NOT NULL,  -- The model's size, hub id or folder.
    done REAL NOT NULL DEFAULT 0,
    total REAL,
    segment_count INTEGER NOT NULL DEFAULT 0,
    language TEXT,
    warnings TEXT NOT NULL DEFAULT '[]',
    error TEXT,
    created_at REAL NOT NULL,
    ended_at REAL,
    expires_at REAL,
    has_recording INTEGER NOT NULL,
    metadata TEXT NOT NULL,
    options TEXT NOT NULL
);
CREATE INDEX by_status ON jobs (status, created_at);
CREATE INDEX by_owner ON jobs (owner, created_at);
CREATE INDEX by_expiry ON jobs (expires_at, size);
CREATE TABLE parts (  -- A job's text: a part for each checkpoint, and a single one once it is done.
    job TEXT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    first INTEGER NOT NULL,  -- The number of its first segment.
    count INTEGER NOT NULL,
    transcript TEXT NOT NULL,
    PRIMARY KEY (job, first)
);
PRAGMA user_version = {SCHEMA_VERSION};
COMMIT;
"""


class Database:
    """One server's use of the folder, which is only made when something is first written."""

    def __init__(self, data_dir: Path) -> None:
        self.folder = data_dir / "jobs"
        self.server = secrets.token_hex(8)
        self.lock = RLock()  # Guards the one connection.
        self._watchers: dict[Callable[[], object], str] = {}
        self._file, self._recordings = self.folder / "jobs.sqlite3", self.folder / "recordings"
        self._connection: sqlite3.Connection | None = None
        self._presence = self._lock_of(self.server)
        self._is_closed = False
        if self.exists():
            self._open()  # A folder that cannot be used is reported at the start.

    def exists(self) -> bool:
        return self._connection is not None or os.path.exists(self._file)

    def read(self, query: str, *values: Any) -> list[sqlite3.Row]:
        with self.lock:
            return self._open().execute(query, values).fetchall() if self.exists() else []

    @contextmanager
    def write(self, *ids: str) -> Iterator[sqlite3.Connection]:
        """A transaction, which is on the disk when the block ends. Whoever watches these jobs is then told."""
        with self.lock:
            connection = self._open()
            try:
                with connection:
                    connection.execute("BEGIN IMMEDIATE")
                    yield connection
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE):
                    raise Refusal(507, DISK_FULL, "disk_full") from error
                raise
            for tell in [tell for tell, id in self._watchers.copy().items() if id in ids]:
                tell()

    @contextmanager
    def watch(self, id: str, tell: Callable[[], object]) -> Iterator[None]:
        """It takes no lock, so an event loop may use it. Changes by other servers are not seen."""
        self._watchers[tell] = id
        try:
            yield
        finally:
            del self._watchers[tell]

    def free_bytes(self) -> int:
        nearest = next(folder for folder in (self.folder, *self.folder.parents) if os.path.exists(folder))
        return shutil.disk_usage(nearest).free

    def recording(self, id: str) -> Path:
        return self._recordings / id

    def open_recording(self, id: str, name: str) -> IO[bytes]:
        """Messages about the file will use its owner's name for it, and not say where it lies."""
        file = FileIO(self.recording(id))
        file.name = name or "the recording"
        return BufferedReader(file)

    def store_recording(self, id: str, file: IO[bytes]) -> None:
        with open(self.recording(id), "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as stored:
            shutil.copyfileobj(file, stored, 2**20)
            stored.flush()
            os.fsync(stored.fileno())
        if os.name == "posix":  # The name must survive a power cut too.
            folder = os.open(self._recordings, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)

    def remove(self, ids: list[str]) -> None:
        """Recordings go first, as a full disk has no room to record the removal."""
        for id in ids:
            with suppress(OSError):  # Windows keeps a file that is open; `remove_strays` comes back for it.
                self.recording(id).unlink()
        with self.write(*ids) as connection:
            connection.executemany("DELETE FROM jobs WHERE id = ?", [(id,) for id in ids])
        self.read("PRAGMA wal_checkpoint(TRUNCATE)")  # Else the text would linger in the log.

    def remove_strays(self) -> None:
        """A job's row is written before its recording, so a recording that has none belongs to no job."""
        stored = set(os.listdir(self._recordings))
        for id in stored - {row["id"] for row in self.read("SELECT id FROM jobs")}:
            with suppress(OSError):
                self.recording(id).unlink()
        for lock in self.folder.glob("server-*.lock"):
            with suppress(OSError), self._setup_lock():
                if not self.is_alive(lock.stem.removeprefix("server-")):
                    lock.unlink()

    def is_alive(self, server: str) -> bool:
        """The system frees a lock when its process dies, however it dies."""
        try:
            with self._lock_of(server):
                return False
        except Timeout:
            return True

    def close(self) -> None:
        with self.lock:
            self._is_closed = True
            if self._connection:
                self._connection.close()
            self._presence.release()

    def _lock_of(self, server: str) -> FileLock:
        return FileLock(self.folder / f"server-{server}.lock", timeout=0, mode=0o600, thread_local=False)

    def _setup_lock(self) -> FileLock:
        return FileLock(self.folder / "setup.lock", mode=0o600)

    def _open(self) -> sqlite3.Connection:
        if self._is_closed:
            raise Refusal.shutting_down()
        if self._connection is None:
            try:
                self.folder.mkdir(0o700, parents=True, exist_ok=True)
                self.folder.chmod(0o700)
                self._recordings.mkdir(0o700, exist_ok=True)
                with self._setup_lock():
                    self._create()
                    self._presence.acquire()
                self._connection = self._connect()
            except (OSError, sqlite3.Error) as error:
                raise StorageError(f"jobs cannot be kept in {self.folder}: {error}") from error
        return self._connection

    def _create(self) -> None:
        with suppress(FileExistsError):
            self._file.touch(0o600, exist_ok=False)  # SQLite gives its other files the same mode.
        with closing(self._connect()) as connection:
            version = connection.execute("PRAGMA user_version").fetchone()[0]
            if version > SCHEMA_VERSION:
                raise StorageError(f"the jobs in {self.folder} have version {version}, which needs a newer whisperapp")
            if version == 0:
                connection.executescript(f"PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL; {_SCHEMA}")

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self._file, timeout=60, isolation_level=None, check_same_thread=False)
        connection.row_factory = sqlite3.Row
        connection.executescript("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; PRAGMA synchronous = FULL")
        return connection
