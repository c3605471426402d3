"""Every failure, on the page's routes and the API's alike, is answered in OpenAI's error shape."""

import logging
from typing import Any

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse

from ..errors import ModelError, WhisperAppError

_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "5"}}


class Refusal(HTTPException):
    """A request that the server will not serve."""

    def __init__(self, status: int, message: str, code: str | None = None, param: str | None = None) -> None:
        super().__init__(status, message)
        self.code, self.param = code, param

    @classmethod
    def of(cls, error: Exception) -> "Refusal":
        """What a client may know of an error. Those that can name the server's files go to the log instead."""
        if isinstance(error, Refusal):
            return error
        if isinstance(error, HTTPException):
            return cls(error.status_code, error.detail)
        if isinstance(error, ModelError):
            logging.getLogger(__name__).error("%s", error)
            return cls(500, "the model could not be loaded or run; the server's log says why", "model_unavailable")
        if isinstance(error, WhisperAppError):
            return cls(400, str(error))
        return cls(500, "the server failed; its log says why")

    def body(self) -> dict[str, Any]:
        kind = _TYPES.get(self.status_code, "server_error" if self.status_code >= 500 else "invalid_request_error")
        return {"error": {"message": self.detail, "type": kind, "param": self.param, "code": self.code}}

    def response(self) -> JSONResponse:
        return JSONResponse(self.body(), self.status_code, _HEADERS.get(self.status_code))
