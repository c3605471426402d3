"""What the operator of a server chooses. Importing this does not import torch or Gradio."""

import os
from dataclasses import dataclass
from ipaddress import ip_address
from typing import Any

from ..declared import checked, option
from ..errors import OptionError
from ..options import Settings

KEY_VARIABLE = "WHISPERAPP_API_KEY"


@dataclass(frozen=True)
class ServerSettings(Settings):
    """`model` is the server's default; the other inherited settings apply to every model that it loads."""

    host: str = option("127.0.0.1", "Address to listen on; any but a loopback address needs a key", min_length=1)
    port: int = option(7860, "Port to listen on; 0 picks a free one", ge=0, le=65535)
    api_key: str | None = option(None, f"Key that guards the page and the API; ${KEY_VARIABLE} if unset")
    models: tuple[str, ...] = option(
        (), "Models that users may choose besides the default; the standard sizes if unset"
    )
    max_models: int = option(3, "Most models to keep loaded; fewer are kept when memory is short", ge=1)
    max_queue: int = option(64, "Most jobs in work or waiting; more are answered with 429", ge=1, le=4096)
    max_upload_mb: int = option(4096, "Largest upload, in megabytes", ge=1)

    @classmethod
    def parse(cls, **given: Any) -> "ServerSettings":
        return checked(cls, given)

    def __post_init__(self) -> None:
        object.__setattr__(self, "api_key", self.api_key or os.environ.get(KEY_VARIABLE) or None)
        if self.api_key is None and not is_loopback(self.host):
            raise OptionError(f"listening on {self.host!r} needs a key: set {KEY_VARIABLE} or give --api-key")
        if self.api_key is not None and not all("!" <= character <= "~" for character in self.api_key):
            raise OptionError("api_key must be printable ASCII without spaces, as it travels in a header")


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
