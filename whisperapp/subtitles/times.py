"""Times as subtitle files spell them."""

import re

MAX_SECONDS = 1000 * 3600

# Translation tools add spaces and full-width marks, and some programs put a colon before the milliseconds.
TIME = (
    r"[-−]?(?:\d{1,4}[:：] ?\d{1,2}[:：] ?\d{1,2}[:：]\d{3}"
    r"|(?:\d{1,4}[:：] ?)?\d{1,3}[:：] ?\d{1,2}(?:[.,，] ?\d{1,9})?)(?!\d|[:：]|[.，] ?-?\w)"
)


def seconds(time: str) -> float:
    """The value of a match of `TIME`."""
    parts = re.split("[:：]", re.sub("[,，]", ".", time.replace(" ", "")).lstrip("-−"))
    if len(parts) == 4:
        parts[2:] = [".".join(parts[2:])]
    value = round(sum(float(part) * 60**power for power, part in enumerate(reversed(parts))), 3)
    return -value if time[0] in "-−" else value


def clock(seconds: float, mark: str = ".") -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds // 1000:02}{mark}{milliseconds % 1000:03}"


def hundredths(seconds: float) -> int:
    return (round(seconds * 1000) + 5) // 10
