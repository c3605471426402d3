"""The command line."""

import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress

from ..errors import OptionError, WhisperAppError
from .console import say

FAILED, MISUSED, INTERRUPTED, PIPE_CLOSED = 1, 2, 130, 141


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. Without `arguments`, run the process's own and end the process."""
    if arguments is not None:
        return _status(arguments)
    if sys.argv[1:2] == ["serve"]:  # A server has its own signal handlers, and things to clear away at exit.
        sys.exit(_status(sys.argv[1:]))
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that partial files and workers are cleared away.
    status = _status(sys.argv[1:])
    with suppress(OSError, AttributeError):
        sys.stdout.flush()
    os._exit(status)  # Everything is written and closed; tearing torch down would take as long as a short clip does.


def _status(arguments: Sequence[str]) -> int:
    try:
        from .flags import parse  # Imports come late, so that Ctrl-C during them is clean and --help is quick.

        command, inputs, given = parse(arguments)
        from . import commands

        return 0 if getattr(commands, command)(inputs, given) else FAILED
    except WhisperAppError as error:
        say(f"whisperapp: {error}")
        return MISUSED if isinstance(error, OptionError) else FAILED
    except SystemExit as stop:  # After --help or --version.
        return stop.code if isinstance(stop.code, int) else FAILED
    except KeyboardInterrupt:
        say("whisperapp: interrupted")
        return INTERRUPTED
    except BrokenPipeError:
        return PIPE_CLOSED
