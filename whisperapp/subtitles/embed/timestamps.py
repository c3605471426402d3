"""Put a video's packets on the transcript's clock, which starts at zero and never starts again."""

from bisect import bisect
from collections.abc import Iterable, Iterator
from math import ceil

import av
from av.container import InputContainer

from ...audio.demuxer import INDEXED, MAX_OVERLAP, packets_of
from ...audio.parts import Part
from ...audio.shots import rough_frames
from ...audio.tracks import best_track, picture_of

UNTIMED = {"avi", "asf"}  # They state when a frame is decoded, but not when it is shown.
MAX_SQUEEZE = 3.0  # Seconds that a stream may run over at a join. More is damage.


class Timestamps:
    """New times for packets. A format that needs it is read through once beforehand."""

    def __init__(self, part: Part) -> None:
        self._joins: list[int] = []  # Where in the file the clock starts again.
        self._offsets = [0.0]  # Seconds to add before the first join, and after each.
        self._shown: dict[int, Iterator[int]] = {}  # For a stream, each packet's pts.
        if not part.seekable():
            return
        with part.open({}) as source:
            format, picture, sounds = source.format.name.split(",")[0], picture_of(source), source.streams.audio
            if format in UNTIMED:
                codec = picture and picture.codec_context
                if picture and codec and codec.name in ("h264", "hevc") and codec.has_b_frames:
                    self._shown[picture.index] = iter(_showing_times(source, picture))
            elif format not in INDEXED and (guide := sounds[best_track(sounds, ())] if sounds else picture):
                self._find_joins(packets_of(source, guide))

    def _find_joins(self, packets: Iterable[av.Packet]) -> None:
        """Each part's sound follows the last one's, as when it is transcribed."""
        end = None
        for packet in packets:
            if packet.dts is not None:
                time = packet.dts * float(packet.time_base)
                if end is not None and time < end - MAX_OVERLAP:
                    self._joins.append(packet.pos or (self._joins or [0])[-1])
                    self._offsets.append(self._offsets[-1] + end - time)
                end = time + (packet.duration or 0) * float(packet.time_base)

    def retimed(self, source: InputContainer, packets: Iterable[av.Packet]) -> Iterator[av.Packet]:
        origin = (source.start_time or 0) / av.time_base
        reached: dict[int, int] = {}  # Each stream's last dts.
        parts: dict[int, int] = {}
        for packet in packets:
            index, tick = packet.stream_index, float(packet.time_base)
            if index in self._shown:
                packet.pts = next(self._shown[index])
            if packet.pts is None:
                packet.pts = packet.dts
            part = parts.get(index, 0)
            if self._joins and packet.dts is not None:
                part = parts[index] = self._part(
                    packet, part, reached[index] * tick + origin if index in reached else None
                )
            shift = round((self._offsets[part] - origin) / tick)
            packet.pts, packet.dts = (None if time is None else time + shift for time in (packet.pts, packet.dts))
            if packet.dts is not None and packet.pts is not None:
                if index in reached and packet.dts <= reached[index] - (_is_subtitle(packet)):
                    if (reached[index] - packet.dts) * tick > MAX_SQUEEZE:
                        raise ValueError(f"its timestamps are damaged near {reached[index] * tick:.0f} s")
                    packet.dts = reached[index] + ceil(0.001 / tick)
                packet.pts, reached[index] = max(packet.pts, packet.dts), packet.dts
            yield packet

    def _part(self, packet: av.Packet, before: int, reached: float | None) -> int:
        """Streams cross a join at slightly different places in the file, so the part that fits best is taken."""
        near = bisect(self._joins, packet.pos) if packet.pos else before
        if reached is None or _is_subtitle(packet):
            return near
        time = (packet.dts or 0) * float(packet.time_base)
        candidates = range(max(0, near - 1), min(near + 2, len(self._offsets)))
        return min(candidates, key=lambda part: abs(time + self._offsets[part] - reached))


def _is_subtitle(packet: av.Packet) -> bool:
    return packet.stream is not None and packet.stream.type == "subtitle"


def _showing_times(source: InputContainer, picture: av.VideoStream) -> list[int]:
    """A player shows frames in the codec's order, at the times of the packets that push them out of the decoder."""
    times: list[int] = []

    def numbered() -> Iterator[av.Packet]:
        for packet in packets_of(source, picture):
            packet.pts = len(times)
            times.append(packet.dts or 0)
            yield packet

    # Only decoding tells that order: FFmpeg's dts2pts filter gets it wrong around some keyframes.
    shown = list(dict.fromkeys(frame.pts for frame in rough_frames(picture, numbered()) if frame.pts is not None))
    moved = dict(zip(sorted(shown), shown, strict=True))
    order = [moved.get(place, place) for place in range(len(times))]  # What cannot be decoded keeps its place.
    delay = max([picture.codec_context.reorder_depth, *(number - place for place, number in enumerate(order))])
    step = times[-1] - times[-2] if len(times) > 1 else 1
    times += [times[-1] + step * (count + 1) for count in range(delay) if times]
    return [time for _, time in sorted(zip(order, times[delay:], strict=True))]
