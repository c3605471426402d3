"""A track's packets and their timestamps, read on past any damage."""

from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from itertools import chain, dropwhile

import av
from av.container import InputContainer
from av.stream import Discard, Stream

from ..errors import AudioError
from .parts import Part

AUDIBLE_GAP = 0.05  # Seconds. Shorter gaps and overlaps come from a recorder whose clock drifts.
MAX_OVERLAP = 1.0  # A longer step back is a clock that starts again, as in joined files.
MAX_FAILED_READS = 100  # In a row.
SEEK_MARGIN = 100  # Packets.
# FFmpeg seeks exactly in these. Elsewhere it guesses from the bit rate, or trusts a clock that may start again.
INDEXED = {"mov", "matroska", "flac"}
UNCOMPRESSED = {"wav", "w64", "aiff", "caf"}
# These are bare frames with no timestamps: FFmpeg makes some up by counting, and does not count what is damaged.
BARE = {"mp3", "aac", "loas", "ac3", "eac3", "dts"}


def packets_of(container: InputContainer, *streams: Stream) -> Generator[av.Packet, None, bool]:
    """Returns whether the end was reached."""
    for stream in container.streams:
        if stream not in streams:
            stream.discard = Discard.all  # Where there is an index, it is then not even read.
    failures = 0
    while failures < MAX_FAILED_READS:
        try:
            for packet in container.demux(streams):
                if packet.size:  # An empty one would tell the codec that the track has ended.
                    failures = 0
                    yield packet
            return True
        except av.FFmpegError:
            failures += 1
        except IndexError:  # PyAV, at the end of a file in which a new stream appeared.
            return True
    return False


class Demuxer:
    def __init__(self, part: Part, container: InputContainer, track: int, options: dict[str, str]) -> None:
        """`container` is `part`, opened with `options`; `track` counts audio tracks."""
        self.file, self.number, self.options = part.file, track, options
        self.failed = False  # Reading stopped before the end.
        self.joined = False
        self._skipped = False
        self._enter(part, container, 0.0)

    def _enter(self, part: Part, container: InputContainer, time: float) -> None:
        self._part, self.container = part, container
        self.track = container.streams.audio[min(self.number, len(container.streams.audio) - 1)]
        self.format = container.format.name.split(",")[0]
        codec = self.track.codec_context
        # Decoding changes these, and every new decoder must start from the same.
        self.rate, self.layout, self.extradata = codec.sample_rate, codec.layout, codec.extradata
        self.tick = float(self.track.time_base or 0)
        self.origin = (container.start_time or 0) / av.time_base - time
        self._end = 0  # Of the last packet read, in ticks.
        self._rewound = 0  # Ticks by which the clock has started again since `origin` was set.
        self._unread = self._read()
        self.packets = self._unread  # Of this part.

    def next_part(self) -> bool:
        """Go on to the file that is joined to this one, if there is any."""
        if not (part := self._part.following()):
            return False
        try:
            container = part.open(self.options)
        except AudioError:
            container = None
        if not (container and container.streams.audio and all(each.codec_context for each in container.streams.audio)):
            self.failed = True
            return False
        time, self.joined = (self._end + self._rewound) * self.tick - self.origin, True
        self.close()
        self._enter(part, container, time)
        return True

    @property
    def state(self) -> tuple[float, int, bytes | None]:
        """What it has gathered from the packets so far, and so could miss by a seek."""
        return self.origin, self._rewound, self.extradata

    def stamp(self, pts: int | None) -> float | None:
        return None if pts is None else pts * self.tick - self.origin

    def skip_to(self, seconds: float) -> float | None:
        """Pass over what comes before `seconds` without decoding it. Returns the time reached, if that is known."""
        position = (self._end + self._rewound) * self.tick - self.origin if self._end else 0.0
        reached: float | None = position
        self._skipped = True
        uncompressed = self.format in UNCOMPRESSED and self.track.codec_context.name.startswith("pcm_")
        if self.file.seekable() and self._part.seeks_exactly and (self.format in INDEXED or uncompressed):
            reached = None
            self.packets = self._unread = self._read()
            with suppress(av.FFmpegError, OverflowError):
                self.container.seek(round((seconds + self.origin) * av.time_base))
        while True:
            for packet in self.packets:
                self.origin, self._rewound = self.origin - self._rewound * self.tick, 0
                stamp = self.stamp(packet.pts)
                if stamp is None or (end := stamp + (packet.duration or 0) * self.tick) >= seconds:
                    self.packets = chain([packet], self._unread)
                    return reached
                reached = end
            if not self.next_part():
                return reached

    def indexed_packets(self) -> int:
        """How many packets an MP4 file's table lists; 0 if they cannot be found by their numbers."""
        count = len(self.track.index_entries)
        is_whole = 0.99 * self.track.frames <= count <= self.track.frames  # A fragmented file states none.
        return count if self.format == "mov" and is_whole and not self._skipped else 0

    def seek_packet(self, number: int) -> Iterator[av.Packet] | None:
        """The packets from one in the table on. None, and no seek, if that is too near the end."""
        if number + SEEK_MARGIN >= len(self.track.index_entries):
            return None
        entry = self.track.index_entries[number]
        offset = entry.pos
        return self._seek(entry.timestamp, lambda packet: packet.pos != offset)  # With an edit list, it lands early.

    def seek_ahead(self, packet: av.Packet, count: int) -> Iterator[av.Packet] | None:
        """The same from `count` packets after one, in Opus, whose packets are many and nearly always last alike."""
        is_suited = self.format in ("ogg", "matroska") and self.track.codec_context.codec.canonical_name == "opus"
        if not (is_suited and packet.pts is not None and packet.duration) or self.joined:
            return None
        target = packet.pts + count * packet.duration - packet.duration // 2
        if (target + SEEK_MARGIN * packet.duration) * self.tick >= (self.container.duration or 0) / av.time_base:
            return None
        return self._seek(target - SEEK_MARGIN * packet.duration, lambda each: (each.pts or 0) < target)

    def _seek(self, ticks: int, is_early: Callable[[av.Packet], bool]) -> Iterator[av.Packet]:
        if self.format == "mov":
            self.container.seek(ticks, stream=self.track, any_frame=True)
        else:  # Matroska indexes only the picture, if there is one.
            self.container.seek(round(ticks * self.tick * av.time_base))
        self.packets = self._unread = dropwhile(is_early, self._read())
        return self.packets

    def promised_end(self) -> float | None:
        """Where the header says that this track ends, unless that is FFmpeg's guess from the file itself."""
        track = self.track
        if self.format in BARE and not track.start_time:  # An MP3 that states its delay also states its length.
            return None
        if self.format in ("asf", "ogg") or self.joined:  # ASF gives each track the length of the longest.
            return None
        if track.duration:
            return ((track.start_time or 0) + track.duration) * self.tick - self.origin
        with suppress(KeyError, ValueError):
            hours, minutes, seconds = map(float, track.metadata["DURATION"].split(":"))  # As Matroska has it.
            return 3600 * hours + 60 * minutes + seconds - self.origin
        if len(self.container.streams) == 1 and self.container.duration:
            return self.container.duration / av.time_base - self.origin
        return None

    def close(self) -> None:
        with suppress(av.FFmpegError):
            self.container.close()

    def _read(self) -> Iterator[av.Packet]:
        packet = None
        restart, end = MAX_OVERLAP / (self.tick or 1), None
        codec = self.track.codec_context.name
        has_extradata = not codec.startswith("pcm_")  # PCM is so quick that asking each packet would show.
        for packet in self._timed_by_index(self._demuxed()) if self.format == "avi" else self._demuxed():
            if (pts := packet.pts) is not None:
                if end is not None and pts < end - restart:
                    self._rewound += end - pts
                self._end = end = pts + (packet.duration or 0)
            if has_extradata and packet.has_sidedata("new_extradata"):
                self.extradata = bytes(packet.get_sidedata("new_extradata"))
            yield packet
        # Since PyAV 19, the duration of a Vorbis stream's last packet includes its padding.
        is_padded = codec == "vorbis" and not av.__version__.startswith("18.")
        if is_padded and packet and packet.has_sidedata("skip_samples"):
            self._end -= int.from_bytes(bytes(packet.get_sidedata("skip_samples"))[4:8], "little")

    def _demuxed(self) -> Iterator[av.Packet]:
        self.failed |= not (yield from packets_of(self.container, self.track))

    def _timed_by_index(self, packets: Iterator[av.Packet]) -> Iterator[av.Packet]:
        """FFmpeg times an AVI file's packets by counting those that it finds. The index also counts the lost ones."""
        index, number, lost = self.track.index_entries, 0, 0
        unit, missed = 1, False
        if len(index) > 1 and index[1].timestamp - index[0].timestamp == index[0].size:  # It counts bytes, not ticks.
            unit = max(1, round((self.track.codec_context.bit_rate or 0) / 8 * self.tick))
        for packet in packets:
            if packet.pts is not None:
                chunk = (packet.pos or 0) - 8  # The index points at a chunk's name and size.
                while number < len(index) and (entry := index[number]).pos <= chunk:
                    number += 1
                    behind = entry.timestamp // unit - packet.pts
                    missed |= entry.pos < chunk
                    if missed and entry.pos == chunk and (behind - lost) * self.tick > AUDIBLE_GAP:
                        lost = behind
                packet.pts += lost
            yield packet
