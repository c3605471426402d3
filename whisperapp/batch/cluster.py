"""Start a Ray cluster that talks to nothing but this machine, or join one."""

import logging
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from ..errors import OptionError, WhisperAppError
from ..options import Settings
from .items import WorkItem
from .run import Advance, Result

LOCAL = "local"
PACKAGE = Path(__file__).parents[1]
_QUIET = {"logging_level": logging.ERROR, "log_to_driver": False}


def require_ray() -> None:
    if not find_spec("ray"):
        raise OptionError("--ray needs Ray: pip install ray")


def transcribe_on_ray(
    address: str,
    count: int | None,
    settings: Settings,
    options: dict[str, Any],
    items: list[WorkItem],
    advance: Advance,
) -> Iterator[Result]:
    with _cluster(address, count and settings.threads and count * settings.threads):
        from .actors import dispatch  # It imports Ray, which must see the environment first.

        yield from dispatch(count, settings, options, items, advance)


@contextmanager
def _cluster(address: str, cpus: int | None) -> Iterator[None]:
    """`cpus` is how many a local cluster offers; all of this machine's if None."""
    environment = {"RAY_USAGE_STATS_ENABLED": "0"}
    if address == LOCAL:
        # Despite its name, this switch applies everywhere. Off, Ray binds to loopback instead of looking for the
        # address that faces a public DNS server. It is read as Ray is imported.
        environment["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
        # Other users of this machine can reach loopback. This key lasts as long as the run, and is never stored.
        environment |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, [str(PACKAGE.parent), os.environ.get("PYTHONPATH")]))
    with patch.dict(os.environ, environment), TemporaryDirectory() as folder:
        import ray

        try:
            try:
                _start(ray, cpus) if address == LOCAL else _join(ray, address, Path(folder))
            except Exception as error:  # Ray has no error type of its own for these.
                reason = (str(error).strip() or type(error).__name__).splitlines()[0]
                raise WhisperAppError(f"cannot use the Ray cluster at {address}: {reason}") from None
            yield
        finally:
            ray.shutdown()


def _start(ray: Any, cpus: int | None) -> None:
    # Even with the dashboard and usage statistics off, Ray starts a server that asks cloud metadata addresses which
    # cloud this is, and it has no switch for that. Actors do not need the server. Counting TPUs asks them too.
    with patch("ray._private.node.Node.start_api_server"):
        ray.init(LOCAL, num_cpus=cpus, resources={"TPU": 0}, include_dashboard=False, **_QUIET)


def _join(ray: Any, address: str, folder: Path) -> None:
    """The workers get this very code, laid out as a wheel has it, so they need only its dependencies."""
    copy, compiled = folder / PACKAGE.name, shutil.ignore_patterns("__pycache__")
    shutil.copytree(PACKAGE, copy, ignore=compiled)
    for name in ("models", "processors"):
        if not (copy / name).is_dir():
            shutil.copytree(PACKAGE.parent / name, copy / name, ignore=compiled)
    ray.init(address, runtime_env={"py_modules": [str(copy)]}, **_QUIET)
