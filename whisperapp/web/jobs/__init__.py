"""Durable jobs: work that is stored when it is accepted, and outlives its connection and its server."""


def __getattr__(name: str) -> object:  # Only until the old page has gone.
    from importlib import import_module

    if name not in ("Admitted", "event_stream", "Service"):
        raise AttributeError(name)
    return getattr(import_module("whisperapp.web.direct"), name)
