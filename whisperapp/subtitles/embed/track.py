"""Cues as the packets of a subtitle track."""

import io
import struct
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from itertools import pairwise
from typing import Any

import av
from av.container import OutputContainer
from av.stream import Stream

from ...audio.demuxer import packets_of
from ...audio.parts import SEALED
from ...transcript import Run
from .. import srt, vtt
from ..cues import Cue

MILLISECOND = Fraction(1, 1000)
FONT_SIZE = 16
MOV_TEXT_STYLE = f"""[Script Info]
[V4+ Styles]
Format: Name, Fontname, Fontsize, PrimaryColour, Alignment
Style: Default,Arial,{FONT_SIZE},&Hffffff,2
"""
MAX_CHARACTERS = 0xFFFF // 4  # On one screen of MP4, which counts its bytes in 16 bits.


def add_track(copy: OutputContainer, codec: str, cues: list[Cue], ass: str | None) -> tuple[Stream, list[av.Packet]]:
    """`ass` is the text of the file that the cues came from, if the container can hold that as it is."""
    shown = [replace(cue, start=max(cue.start, 0)) for cue in cues if cue.end > max(cue.start, 0)]
    shown.sort(key=lambda cue: cue.start)
    added = _as_demuxed(copy, "ass", ass, len(shown)) if ass else None
    if codec == "webvtt":  # A cue's position travels beside its packet, where only FFmpeg can put it.
        added = _as_demuxed(copy, codec, "".join(vtt.write([replace(cue, speaker=None) for cue in shown], False)), 0)
    track, packets = added or (_mov_text if codec == "mov_text" else _subrip)(copy, shown)
    for packet in packets:
        packet.stream = track
    return track, packets


def _as_demuxed(copy: OutputContainer, format: str, text: str, cues: int) -> tuple[Stream, list[av.Packet]] | None:
    """None if FFmpeg finds fewer cues in the text than we do."""
    with av.open(io.BytesIO(text.encode()), "r", format, container_options=SEALED) as file:
        stream = file.streams.subtitles[0]
        packets = [packet for packet in packets_of(file, stream) if (packet.pts or 0) + (packet.duration or 0) > 0]
        if len(packets) < cues:
            return None
        for packet in packets:
            early = min(packet.pts or 0, 0)  # The muxer would delay the picture to make room.
            packet.pts = packet.dts = (packet.pts or 0) - early
            packet.duration = (packet.duration or 0) + early
        return copy.add_stream_from_template(stream, opaque=True), packets


def _subrip(copy: OutputContainer, cues: list[Cue]) -> tuple[Stream, list[av.Packet]]:
    track = copy.add_mux_stream("subrip", time_base=MILLISECOND)
    return track, [_packet(cue.start, cue.end, srt.cue_text(cue).encode()) for cue in cues]


def _mov_text(copy: OutputContainer, cues: list[Cue]) -> tuple[Stream, list[av.Packet]]:
    # The encoder makes the sample description that players need, from an ASS style.
    track: Any = copy.add_stream("mov_text", time_base=MILLISECOND)
    track.codec_context.subtitle_header = MOV_TEXT_STYLE.encode()
    return track, [_packet(start, end, _sample(runs)) for start, end, runs in _screens(cues)]


def _screens(cues: list[Cue]) -> Iterator[tuple[float, float, list[Run]]]:
    """What is on screen from one change to the next: MP4 cannot hold cues that overlap."""
    waiting, shown = deque(cues), list[Cue]()
    for start, end in pairwise(sorted({round(time, 3) for cue in cues for time in (cue.start, cue.end)})):
        while waiting and round(waiting[0].start, 3) <= start:
            shown.append(waiting.popleft())
        if shown := [cue for cue in shown if round(cue.end, 3) > start]:
            yield start, end, [run for cue in shown for run in (Run("\n"), *cue.styled)][1:]


def _sample(runs: list[Run]) -> bytes:
    """MPEG-4 timed text: the text, then a box with a record for each span of characters that is not plain."""
    text, styles = "", []
    for run in runs:
        start, text = len(text), (text + run.text)[:MAX_CHARACTERS]
        face = run.bold | run.italic << 1 | run.underline << 2
        if (face or run.color) and start < len(text):
            color = bytes.fromhex((run.color or "#ffffff")[1:] + "ff")
            styles.append(struct.pack(">HHHBB4s", start, len(text), 1, face, FONT_SIZE, color))
    box = struct.pack(">I4sH", 10 + 12 * len(styles), b"styl", len(styles)) + b"".join(styles) if styles else b""
    return len(data := text.encode()).to_bytes(2) + data + box


def _packet(start: float, end: float, data: bytes) -> av.Packet:
    packet = av.Packet(data)
    packet.time_base, packet.is_keyframe = MILLISECOND, True
    packet.pts = packet.dts = round(start * 1000)
    packet.duration = round(end * 1000) - round(start * 1000)
    return packet
