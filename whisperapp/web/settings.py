"""What the operator of a server chooses. Importing this does not import torch or Gradio."""

import os
import re
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from platformdirs import user_data_dir

from ..declared import checked, option
from ..errors import OptionError
from ..options import Settings

KEY_VARIABLE = "WHISPERAPP_API_KEY"
DATA_VARIABLE = "WHISPERAPP_DATA_DIR"
MEGABYTE = 1_000_000


@dataclass(frozen=True)
class ServerSettings(Settings):
    """`model` is the server's default; the other inherited settings apply to every model that it loads."""

    host: str = option(
        "127.0.0.1", "Address to listen on; any but a loopback address needs a key", min_length=1, group="Server"
    )
    port: int = option(7860, "Port to listen on; 0 picks a free one", ge=0, le=65535)
    api_key: str | None = option(None, f"Key that guards the page and the API; ${KEY_VARIABLE} if unset")
    allowed_hosts: tuple[str, ...] = option(
        (), "Host names besides localhost that a server without a key answers to, such as host.docker.internal"
    )
    models: tuple[str, ...] = option(
        (), "Models that users may choose besides the default; the standard sizes if unset"
    )
    max_models: int = option(3, "Most models to keep loaded; fewer are kept when memory is short", ge=1)
    max_queue: int = option(64, "Most uploads, direct requests and live sessions at once; more get 429", ge=1, le=4096)
    max_upload_mb: int = option(4096, "Largest upload, in megabytes", ge=1)
    drain_seconds: float = option(7.0, "Seconds that direct requests may go on once the server is told to stop", ge=0)
    data_dir: str | None = option(
        None,
        f"Folder for jobs; ${DATA_VARIABLE}, or else your data folder, if unset",
        min_length=1,
        group="Stored jobs",
    )
    keep_days: float = option(7.0, "Days that a job's recording and text are kept after it ends", gt=0, le=36_500)
    max_stored_mb: int = option(20_000, "Quota for all stored jobs together, in megabytes", ge=1)

    @classmethod
    def parse(cls, **given: Any) -> ServerSettings:
        return checked(cls, given)

    def __post_init__(self) -> None:
        object.__setattr__(self, "api_key", self.api_key or os.environ.get(KEY_VARIABLE) or None)
        if self.api_key is None and not is_loopback(self.host):
            raise OptionError(f"listening on {self.host!r} needs a key: set {KEY_VARIABLE} or give --api-key")
        if self.api_key is not None and not all("!" <= character <= "~" for character in self.api_key):
            raise OptionError("api_key must be printable ASCII without spaces, as it travels in a header")
        object.__setattr__(self, "allowed_hosts", tuple(host_name(host) or host for host in self.allowed_hosts))
        for host in self.allowed_hosts:
            if not re.fullmatch(r"[\w.:-]+", host):
                raise OptionError(f"allowed_hosts takes plain names, such as host.docker.internal, not {host!r}")

    @property
    def data_folder(self) -> Path:
        folder = self.data_dir or os.environ.get(DATA_VARIABLE) or user_data_dir("whisperapp", appauthor=False)
        return Path(folder).expanduser().absolute()

    @property
    def keep_seconds(self) -> float:
        return self.keep_days * 24 * 3600


def host_name(header: str) -> str:
    """The name in a Host header, in lower case and without its port; empty if there is none."""
    try:
        address = urlsplit(f"//{header}")
    except ValueError:
        return ""
    return "" if address.path else address.hostname or ""


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
