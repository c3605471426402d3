"""Files of a Hugging Face repository: all from one commit, from the cache where possible, with plain errors."""

import errno
import re
from collections.abc import Sequence
from pathlib import Path

from huggingface_hub import (
    HfApi,
    constants,
    get_hf_file_metadata,
    hf_hub_download,
    hf_hub_url,
    try_to_load_from_cache,
)
from huggingface_hub.errors import (
    GatedRepoError,
    HfHubHTTPError,
    HFValidationError,
    LocalEntryNotFoundError,
    OfflineModeIsEnabled,
    RepositoryNotFoundError,
    RevisionNotFoundError,
)
from huggingface_hub.utils import validate_repo_id

from .errors import CheckpointError

_LOG_IN = "set HF_TOKEN or run `hf auth login`"
_LONGEST_WAIT = 24 * 3600  # Seconds.

# Behind a slow mirror, these are often set to a huge number for "never", on which the library's HTTP client overflows.
constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_WAIT)
constants.HF_HUB_DOWNLOAD_TIMEOUT = min(constants.HF_HUB_DOWNLOAD_TIMEOUT, _LONGEST_WAIT)


def download(repository: str, filename: str, revision: str | None = None) -> Path:
    """One file of a repository. The hub is not asked if the file is in the cache."""
    return Snapshot(repository, revision).require(filename)


class Snapshot:
    """A repository as it was at one commit. `essentials` are files of which any one makes a download usable."""

    def __init__(self, repository: str, revision: str | None = None, essentials: Sequence[str] = ()) -> None:
        try:
            validate_repo_id(repository)
        except HFValidationError as error:
            raise CheckpointError(f"unknown model {repository!r}: it is neither a folder nor a hub id") from error
        if revision is not None and not re.fullmatch(r"\w[\w.+@=-]*(/\w[\w.+@=-]*)*", revision):
            raise CheckpointError(f"revision {revision!r} is not the name of a branch, a tag or a commit")
        self._repository, self._revision, self._essentials = repository, revision or "main", essentials
        self._cache = Path(constants.HF_HUB_CACHE).expanduser()
        self._ref = self._cache / f"models--{repository.replace('/', '--')}" / "refs" / self._revision
        self._commit = self._cached_commit()
        self._reachable = True

    def find(self, *filenames: str) -> Path | None:
        """A file in the cache is preferred, as a repository may hold its weights in several formats."""
        cached = {filename: self._cached(filename) for filename in filenames}
        if paths := [path for path in cached.values() if isinstance(path, str)]:
            return Path(paths[0])
        unknown = (filename for filename, mark in cached.items() if mark is None)  # Not marked as absent.
        return next((path for name in unknown if self._worth_asking(name) and (path := self._download(name))), None)

    def require(self, filename: str) -> Path:
        cached = self._cached(filename)
        if path := Path(cached) if isinstance(cached, str) else self._download(filename):
            return path
        raise CheckpointError(f"model {self._repository!r} has no {filename}")

    def listing(self) -> list[str]:
        try:
            return HfApi().list_repo_files(self._repository, revision=self._commit or self._revision)
        except Exception:  # A mirror may serve files only.
            return []

    def _cached_commit(self) -> str | None:
        """The hub's library notes which commit a revision meant when it was last asked for."""
        try:
            return self._ref.read_text() or None
        except OSError:
            return None

    def _cached(self, filename: str) -> object:
        """A path, the cache's mark for a file that the hub does not have, or None."""
        try:
            return try_to_load_from_cache(self._repository, filename, revision=self._commit or self._revision)
        except (OSError, ValueError) as error:
            raise CheckpointError(self._explain(error, filename)) from error

    def _worth_asking(self, filename: str) -> bool:
        """A usable download must not wait through the library's retries, or fail, for the sake of an optional file."""
        if not any(isinstance(self._cached(name), str) for name in self._essentials):
            return True
        try:
            if self._reachable:
                url = hf_hub_url(self._repository, filename, revision=self._commit or self._revision)
                get_hf_file_metadata(url, timeout=constants.HF_HUB_ETAG_TIMEOUT)
        except Exception as error:
            self._reachable = _means_absent(error)  # Asking again then leaves a mark in the cache.
        return self._reachable

    def _download(self, filename: str) -> Path | None:
        path = None
        try:
            path = Path(hf_hub_download(self._repository, filename, revision=self._commit or self._revision))
        except Exception as error:  # The library lets through those of its HTTP client, of Xet and of the system.
            cause = (error.__cause__ or error) if isinstance(error, LocalEntryNotFoundError) else error
            if isinstance(cause, RevisionNotFoundError) and self._commit:
                self._ref.unlink(missing_ok=True)
            if not _means_absent(cause):
                raise CheckpointError(self._explain(cause, filename)) from error
        self._commit = self._commit or self._cached_commit()
        return path

    def _explain(self, error: BaseException, filename: str) -> str:
        model, status = f"model {self._repository!r}", _status(error)
        code = error.errno if isinstance(error, OSError) else None
        if isinstance(error, GatedRepoError):
            return f"{model} is gated: accept its terms at {constants.ENDPOINT}/{self._repository}, then {_LOG_IN}"
        if isinstance(error, RepositoryNotFoundError):
            return f"unknown {model}: there is no such folder, and the hub has no such model; if private, {_LOG_IN}"
        if isinstance(error, RevisionNotFoundError) and self._commit:
            return f"{model} was replaced on the hub before its download was complete: try again for the new one"
        if isinstance(error, RevisionNotFoundError):
            return f"{model} has no revision {self._revision!r}"
        if status == 429:
            return f"the hub's rate limit stopped the download of {model}: wait some minutes, or {_LOG_IN}"
        if status in (401, 403):
            return f"the hub refuses access to {model} (HTTP {status}): check its name, and your HF_TOKEN"
        if status:
            return f"the hub failed to send {filename} of {model} (HTTP {status}): try again later"
        if isinstance(error, OfflineModeIsEnabled):
            return f"{model} is not downloaded ({filename} is missing), and HF_HUB_OFFLINE is set"
        if code in (errno.ENOSPC, errno.EDQUOT) or "No space left" in str(error):  # Xet's errors have no number.
            return f"the disk of {self._cache} is too full for {model}: free some space, or set HF_HOME"
        if code in (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOTDIR):
            return f"{model} cannot be kept in {self._cache} ({errno.errorcode[code]}): set HF_HOME to another folder"
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        # The library's versions differ in their HTTP client. Some retry a failed connection on a closed one.
        if type(error).__name__.startswith(("Connect", "Proxy", "FileMetadata")) or "client has been closed" in reason:
            return f"{model} is not downloaded, and the hub is out of reach: {reason}"
        return f"the download of {filename} of {model} broke off; try again: {reason}"


def _status(error: BaseException) -> int | None:
    return error.response.status_code if isinstance(error, HfHubHTTPError) else None


def _means_absent(error: BaseException) -> bool:
    """The hub says what it did not find. A mirror may send a bare 404."""
    return _status(error) == 404 and not isinstance(error, RepositoryNotFoundError | RevisionNotFoundError)
