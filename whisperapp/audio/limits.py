"""Limits far above real use, so that a damaged header cannot make a small file cost hours or gigabytes."""

from ..errors import AudioError

MAX_HOURS = 200
MAX_GAP_HOURS = 6  # All of a recording's gaps in timestamps, taken together.
MAX_CHANNELS = 64
MIN_RATE, MAX_RATE = 1_000, 768_000


def check_format(name: str, rate: int, channels: int) -> None:
    if not MIN_RATE <= rate <= MAX_RATE:
        raise AudioError(f"{name} has a sample rate of {rate:,} Hz; it must lie between {MIN_RATE:,} and {MAX_RATE:,}")
    if channels > MAX_CHANNELS:
        raise AudioError(f"{name} has {channels:,} channels; the limit is {MAX_CHANNELS}")


def check_length(name: str, seconds: float) -> None:
    if seconds > MAX_HOURS * 3600:
        raise AudioError(f"{name} is longer than the limit of {MAX_HOURS} hours")


def check_gaps(name: str, seconds: float) -> None:
    if seconds > MAX_GAP_HOURS * 3600:
        raise AudioError(
            f"{name} has gaps in its timestamps that add up to more than the limit of {MAX_GAP_HOURS} hours"
        )
