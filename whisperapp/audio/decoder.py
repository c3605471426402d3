"""A track's frames and their timestamps, read on past any damage."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

import av
from av.container import InputContainer
from av.stream import Discard

from .clock import MAX_OVERLAP, Timed
from .damage import Damage

MAX_FAILED_READS = 100  # In a row.
# FFmpeg seeks exactly in these. Elsewhere it guesses from the bit rate, or trusts a clock that may start again.
INDEXED = {"mov", "matroska", "flac"}
UNCOMPRESSED = {"wav", "w64", "aiff", "caf"}
# These are bare frames with no timestamps: FFmpeg makes some up by counting, and does not count what is damaged.
BARE = {"mp3", "aac", "loas", "ac3", "eac3", "dts"}
TAGS = (b"ID3", b"TAG", b"APETAGEX", b"LYRICS")  # Found between and after bare frames, where they take no time.


class TrackDecoder:
    def __init__(self, container: InputContainer, track: av.AudioStream, damage: Damage) -> None:
        self._container, self._track, self._damage = container, track, damage
        self._format = container.format.name.split(",")[0]
        self._tick = float(track.time_base or 0)
        self._origin = (container.start_time or 0) / av.time_base
        self._packets = self._read()

    def skip_to(self, seconds: float, seekable: bool) -> float | None:
        """Pass over what comes before `seconds` without decoding it. Returns the time reached, if that is known."""
        position: float | None = 0.0
        uncompressed = self._format in UNCOMPRESSED and self._track.codec_context.name.startswith("pcm_")
        if seekable and (self._format in INDEXED or uncompressed):
            position = None
            with suppress(av.FFmpegError, OverflowError):
                self._container.seek(round((seconds + self._origin) * av.time_base))
        for packet in self._packets:
            stamp = self._stamp(packet.pts)
            if stamp is not None and position is not None and stamp < position - MAX_OVERLAP:
                self._origin -= position - stamp
                stamp = position
            if stamp is None or (end := stamp + (packet.duration or 0) * self._tick) >= seconds:
                self._packets = chain([packet], self._packets)
                break
            position = end
        return position

    def frames(self) -> Iterator[Timed]:
        self._track.codec_context.thread_count = 1
        return self._counted() if self._format in BARE else self._stamped()

    def promised_end(self) -> float | None:
        """Where the header says that this track ends, unless that is FFmpeg's guess from the file's size."""
        track = self._track
        if self._format in BARE and not track.start_time:  # An MP3 that states its delay also states its length.
            return None
        if self._format == "asf":  # Each track is given the length of the longest.
            return None
        if track.duration:
            return ((track.start_time or 0) + track.duration) * self._tick - self._origin
        with suppress(KeyError, ValueError):
            hours, minutes, seconds = map(float, track.metadata["DURATION"].split(":"))  # As Matroska has it.
            return 3600 * hours + 60 * minutes + seconds - self._origin
        if len(self._container.streams) == 1 and self._container.duration:
            return self._container.duration / av.time_base - self._origin
        return None

    def _stamped(self) -> Iterator[Timed]:
        for packet in chain(self._packets, [None]):
            frames = self._decode(packet)
            if frames is None and packet is not None:
                self._damage.lost(self._stamp(packet.pts))
            for frame in frames or ():
                yield self._stamp(frame.pts), frame

    def _counted(self) -> Iterator[Timed]:
        """Damaged bytes are taken to last as long as the good ones before them."""
        time: float | None = None
        lost_from, good_bytes, good_seconds = None, 0, 0.0
        for packet in self._packets:
            if time is not None and lost_from is not None:
                time += max(0, (packet.pos or 0) - lost_from) * good_seconds / good_bytes
            frames, lost_from = self._decode(packet), None
            if frames is not None:
                good_bytes += packet.size
            elif time is not None and bytes(packet).startswith(TAGS):
                time += (packet.duration or 0) * self._tick  # The frame that follows a tag is lost with it.
            elif time is not None:
                lost_from = packet.pos
                self._damage.lost(time)
            for frame in frames or ():
                time = (self._stamp(frame.pts) or 0.0) if time is None else time
                yield time, frame
                seconds = frame.samples / frame.sample_rate
                time, good_seconds = time + seconds, good_seconds + seconds

    def _decode(self, packet: av.Packet | None) -> list[av.AudioFrame] | None:
        try:
            return self._track.codec_context.decode(packet)
        except av.FFmpegError:
            return None

    def _stamp(self, pts: int | None) -> float | None:
        return None if pts is None else pts * self._tick - self._origin

    def _read(self) -> Iterator[av.Packet]:
        for stream in self._container.streams:
            if stream is not self._track:
                stream.discard = Discard.all  # Where there is an index, the picture is then not even read.
        failures = 0
        while failures < MAX_FAILED_READS:
            try:
                for packet in self._container.demux(self._track):
                    if packet.size:  # An empty one would tell the codec that the track has ended.
                        failures = 0
                        yield packet
                return
            except av.FFmpegError:
                failures += 1
            except IndexError:  # PyAV, at the end of a file in which a new stream appeared.
                return
        self._damage.lost(None)
