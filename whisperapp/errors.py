"""Errors that a user can cause. Each message is one line that names the cause."""


class WhisperAppError(Exception):
    """Base of every error that a user can cause."""


class AudioError(WhisperAppError):
    """An input is missing, unreadable, of the wrong kind or past a limit."""


class ModelError(WhisperAppError):
    """A model is unknown, damaged, closed, or cannot run on the chosen device."""


class OptionError(WhisperAppError, ValueError):
    """An option is unknown, out of range, or unusable with this model or with another option."""


class OutputError(WhisperAppError):
    """A result cannot be written where, or in the format, that was asked."""
