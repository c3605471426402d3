"""Every failure, on the page's routes and the API's alike, is answered in OpenAI's error shape."""

import errno
import json
import logging
from typing import Any

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, HTTPConnection
from starlette.responses import JSONResponse, Response

from ..errors import ModelError, OutputError, WhisperAppError

DISK_FULL = "the server's disk is full; nothing of this request was kept"

_KINDS = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "5"}}
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

log = logging.getLogger(__name__)


class StorageError(OutputError):
    """The data folder cannot be used. The message names it, so it is for the operator."""


class Refusal(HTTPException):
    """A request that the server will not serve."""

    def __init__(self, status: int, message: str, code: str | None = None, param: str | None = None) -> None:
        super().__init__(status, message)
        self.code, self.param = code, param

    @classmethod
    def shutting_down(cls) -> Refusal:
        return cls(503, "the server is shutting down", "shutting_down")

    @classmethod
    def of(cls, error: BaseException) -> Refusal:
        """What a client may know of an error. Nothing that can name the server's files is passed on."""
        match error:
            case Refusal():
                return error
            case HTTPException():
                return cls(error.status_code, error.detail)
            case RequestValidationError():
                problem = error.errors()[0]
                return cls(400, f"bad {'.'.join(map(str, problem['loc']))}: {problem['msg']}")
            case ClientDisconnect():
                return cls(400, "the client has gone")
            case OSError() if error.errno in _NO_ROOM:
                return cls(507, DISK_FULL, "disk_full")
            case StorageError():
                return cls(507, "the server cannot store jobs; its log says why", "storage_unavailable")
            case ModelError():
                return cls(500, "the model could not be loaded or run; the server's log says why", "model_unavailable")
            case WhisperAppError():
                return cls(400, str(error))
        return cls(500, "the server failed; its log says why")

    @classmethod
    def logged(cls, error: BaseException) -> Refusal:
        """As `of`, and what the client may not know goes to the log."""
        refusal = cls.of(error)
        if refusal is not error and refusal.status_code >= 500:
            log.error("%s", error, exc_info=None if refusal.code else error)
        return refusal

    @property
    def kind(self) -> str:
        return _KINDS.get(self.status_code, "server_error" if self.status_code >= 500 else "invalid_request_error")

    def body(self) -> dict[str, Any]:
        return {"error": {"message": self.detail, "type": self.kind, "param": self.param, "code": self.code}}

    def response(self, path: str = "") -> Response:
        headers = _HEADERS.get(self.status_code, {})
        if path.rstrip("/") == "/asr":  # Bazarr saves any body as subtitles, whatever the status.
            return Response(None, self.status_code, headers | {"X-Error": json.dumps(self.detail[:500])})
        return JSONResponse(self.body(), self.status_code, headers)


def handle_errors(app: FastAPI) -> None:
    async def refuse(connection: HTTPConnection, error: Exception) -> Response:
        return Refusal.logged(error).response(connection.scope["path"])

    async def apologise(connection: HTTPConnection, error: Exception) -> Response:
        return Refusal.of(error).response(connection.scope["path"])  # Starlette raises it again, for the log.

    for kind in (HTTPException, RequestValidationError, ClientDisconnect, WhisperAppError, OSError):
        app.add_exception_handler(kind, refuse)
    app.add_exception_handler(Exception, apologise)
