"""Decode a track in pieces that do not depend on one another.

A codec's output depends on all that it has decoded: AAC, for one, draws noise from a running random generator. So each
piece gets a new decoder, on one core as on many, and the samples are the same whoever decodes which piece.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from math import inf
from typing import NamedTuple, cast

import av
from av.audio.codeccontext import AudioCodecContext

from . import RATE, limits
from .demuxer import Demuxer
from .runs import FrameRun, RunBuilder

PIECE_SECONDS = 48  # The first window lies within the first piece.
MAX_PIECE = 4096  # Packets.
PRE_ROLL_RATIO = 48  # A new decoder is primed with the last 1/48 of the packets of the piece before.
LEAD_IN, LEAD_OUT = 8, 4  # Frames before and packets after a piece, for the resampler's filter.
# Codecs whose decoding can start at any packet. Others are decoded in one piece.
RESTARTABLE = {"aac", "ac3", "alac", "eac3", "flac", "mp2", "mp3", "opus", "vorbis"}
TAGS = (b"ID3", b"TAG", b"APETAGEX", b"LYRICS")  # Found between and after bare frames, where they take no time.


class Loss(NamedTuple):
    """A packet that could not be decoded."""

    stamp: float | None
    offset: int  # In the file.
    seconds: float
    is_tag: bool


class TrackEnd(NamedTuple):
    promised: float | None  # By the header.
    failed: bool  # Reading stopped before the end of the file.
    joined: bool  # There were several parts.


type Decoded = FrameRun | Loss | TrackEnd


class Piece(NamedTuple):
    """It follows another if it starts where that one ends."""

    start: object
    decoded: list[Decoded]
    end: object


class TrackDecoder:
    """Pieces are numbered from where the demuxer stands, and must be asked for in order."""

    def __init__(self, demuxer: Demuxer) -> None:
        self._demuxer = demuxer
        self._next = 0
        self._divide = False  # Whether this part is cut into pieces.
        self._before: list[av.Packet] = []  # The packets on either side of the seam before the next piece.
        self._after: list[av.Packet] = []
        self._first = b""  # A part's first packet, which in AAC may be the only one to describe the channels.
        self._size = 0  # Packets in the last piece.
        self._fixed_size = 0  # Packets in each piece, where a table lists them all.
        if (count := demuxer.indexed_packets()) and self.is_divisible:
            index = demuxer.track.index_entries
            seconds = (index[count - 1].timestamp - index[0].timestamp) * demuxer.tick
            self._fixed_size = min(max(round(PIECE_SECONDS * count / (seconds or 1)), PRE_ROLL_RATIO), MAX_PIECE)

    @property
    def is_divisible(self) -> bool:
        codec = self._demuxer.track.codec_context
        if codec.name.startswith(("pcm_s", "pcm_f", "pcm_u")):
            return self._demuxer.rate != RATE  # Else there is no work to share.
        return codec.codec.canonical_name in RESTARTABLE and self._demuxer.track.profile != "xHE-AAC"

    def piece(self, number: int) -> Iterator[Decoded]:
        """A piece's sound, as it is decoded. The piece after the last holds only the track's end."""
        self.go_to(number)
        if self._has_more():
            self._next += 1
            yield from self._decoded()
        else:
            yield TrackEnd(self._demuxer.promised_end(), self._demuxer.failed, self._demuxer.joined)

    def go_to(self, number: int, seeks: bool = False) -> None:
        """Pass over the pieces before one. A seek is quicker, but may miss it, as `seam` would show."""
        while self._next < number and self._has_more():
            if not (seeks and self._size and self._seek(number)):
                self._next += 1
                deque(self._packets(), maxlen=0)

    def seam(self) -> object:
        """Where the next piece begins. Two decoders that agree on it go on alike."""
        return (self._after[0].pos, self._after[0].pts, self._demuxer.state) if self._has_more() else None

    def _has_more(self) -> bool:
        while not self._after:
            self._before, self._after = [], list(islice(self._demuxer.packets, 1))
            if self._after:
                self._first, self._divide = bytes(self._after[0]), self.is_divisible
            elif not self._demuxer.next_part():
                return False
        return True

    def _packets(self) -> Iterator[av.Packet]:
        """The packets of the next piece."""
        packets, self._after = chain(self._after, self._demuxer.packets), []
        return self._until_seam(packets) if self._divide else packets

    def _until_seam(self, packets: Iterator[av.Packet]) -> Iterator[av.Packet]:
        most = self._fixed_size or MAX_PIECE
        ticks, count = inf if self._fixed_size else PIECE_SECONDS / (self._demuxer.tick or 1), 0
        recent = deque[av.Packet](maxlen=_pre_roll(MAX_PIECE))
        for count, packet in enumerate(packets, 1):
            yield packet
            recent.append(packet)
            ticks -= packet.duration or 0
            if count == most or (ticks <= 0 and count >= PRE_ROLL_RATIO):
                break
        self._before, self._after = list(recent)[-_pre_roll(count) :], list(islice(packets, LEAD_OUT))
        self._size = count

    def _seek(self, number: int) -> bool:
        count = _pre_roll(self._size)
        if self._fixed_size:
            packets = self._demuxer.seek_packet(number * self._fixed_size - count)
        else:
            packets = self._demuxer.seek_ahead(self._after[0], (number - self._next) * self._size - count)
        if packets:
            self._before, self._after = list(islice(packets, count)), list(islice(packets, LEAD_OUT))
            self._next = number
        return bool(packets)

    def _decoded(self) -> Iterator[Decoded]:
        demuxer = self._demuxer
        codec = self._new_codec() if self._before else demuxer.track.codec_context
        if not codec.is_open:
            codec.thread_count = 1
        lead_in = _frames(codec, [av.Packet(self._first), *self._before])[-LEAD_IN:] if self._before else []
        builder: RunBuilder | None = None
        for packet in chain(self._packets(), [None]):
            if packet is None and self._after:
                break
            try:
                frames = codec.decode(packet)
            except av.FFmpegError:
                if packet is not None:
                    yield from builder.finish([]) if builder else ()
                    builder, lead_in = None, []
                    seconds, is_tag = (packet.duration or 0) * demuxer.tick, bytes(packet).startswith(TAGS)
                    yield Loss(demuxer.stamp(packet.pts), packet.pos or 0, seconds, is_tag)
                continue
            for frame in frames:
                if builder is None or not builder.add(frame):
                    yield from builder.finish([]) if builder else ()
                    builder, lead_in = self._builder(lead_in, frame, packet), []
                elif builder.room < 0:
                    yield from builder.take()
            if builder and packet is not None:
                builder.size += packet.size
        yield from builder.finish(_frames(codec, self._after)) if builder else ()

    def _builder(self, lead_in: list[av.AudioFrame], frame: av.AudioFrame, packet: av.Packet | None) -> RunBuilder:
        demuxer = self._demuxer
        limits.check_format(demuxer.file.name, frame.sample_rate, frame.layout.nb_channels)
        builder = RunBuilder(frame, demuxer.tick, demuxer.origin, 0 if packet is None else packet.pos or 0)
        for earlier in lead_in:
            if _format_of(earlier) == _format_of(frame):
                builder.add(earlier)
        builder.begin(((frame.pts or 0) - (demuxer.track.start_time or 0)) * demuxer.tick)
        builder.add(frame)
        return builder

    def _new_codec(self) -> AudioCodecContext:
        demuxer = self._demuxer
        codec = cast(AudioCodecContext, av.CodecContext.create(demuxer.track.codec_context.codec))
        codec.sample_rate, codec.layout = demuxer.rate, demuxer.layout
        codec.options = {"pkt_timebase": f"{demuxer.track.time_base.numerator}/{demuxer.track.time_base.denominator}"}
        if demuxer.extradata:
            codec.extradata = demuxer.extradata
        return codec


def _pre_roll(count: int) -> int:
    return 2 + count // PRE_ROLL_RATIO


def _frames(codec: AudioCodecContext, packets: Iterable[av.Packet]) -> list[av.AudioFrame]:
    """Decode packets that belong to another piece. Damage is ignored, since that piece reports it."""
    frames = []
    for packet in packets:
        with suppress(av.FFmpegError):
            frames += codec.decode(packet)
    return frames


def _format_of(frame: av.AudioFrame) -> tuple[int, str, str]:
    return frame.sample_rate, frame.layout.name, frame.format.name
