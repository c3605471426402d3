"""Whether a file that states no length was cut short. That can be known only if it ends inside a packet."""

import re
from collections.abc import Callable
from typing import NamedTuple


class Framing(NamedTuple):
    sync: bytes  # A pattern that each packet begins with.
    header: int  # Bytes needed to see the pattern and the size.
    size: Callable[[bytes], int]  # From a packet's first bytes.
    least_row: int  # This many packets in a row cannot be a chance match.


FRAMINGS = {
    "ogg": [Framing(rb"OggS\0", 27, lambda page: 27 + page[26] + sum(page[27 : 27 + page[26]]), 1)],
    "aac": [Framing(rb"\xff[\xf0\xf1\xf8\xf9]", 7, lambda frame: int.from_bytes(frame[3:6]) >> 5 & 0x1FFF, 3)],
    "mpegts": [
        Framing(rb"G", 1, lambda _: 188, 5),
        Framing(rb"....G", 5, lambda _: 192, 5),  # Blu-ray and camcorders.
        Framing(rb"G", 1, lambda _: 204, 5),
    ],
}


def ends_inside_packet(format: str, tail: bytes) -> bool:
    """`tail` is the file's last bytes, and `format` is in `FRAMINGS`."""
    overshoots = {each for framing in FRAMINGS[format] for each in _overshoots(framing, tail)}
    return bool(overshoots) and 0 not in overshoots


def _overshoots(framing: Framing, tail: bytes) -> list[int]:
    """For each row of packets that reaches the file's end, the bytes by which it passes it. Empty after a tag."""
    rows: dict[int, int] = {}  # How many packets in a row end at an offset.
    for match in re.finditer(b"(?=%b)" % framing.sync, tail, re.DOTALL):
        if len(head := tail[match.start() : match.start() + 300]) >= framing.header:
            end = match.start() + framing.size(head)
            rows[end] = max(rows.get(end, 0), rows.get(match.start(), 0) + 1)
    return [
        end - len(tail) for end, row in rows.items() if row >= framing.least_row and end > len(tail) - framing.header
    ]
