"""Audio and video files, through PyAV."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import av
from av.container import InputContainer
from av.stream import Discard, Disposition

from ..errors import AudioError, OptionError
from . import limits
from .clock import Clock
from .decoder import Decoder
from .reader import Reader
from .runs import resampled
from .source import Piece, Source

# Playlists, concat scripts and reference movies open their parts through a protocol, and no protocol has this name.
SEALED = {"protocol_whitelist": "none"}
# In a broadcast stream or an FLV file, a track shows itself only with its first packet.
PATIENT = {"analyzeduration": str(600 * av.time_base), "probesize": str(200 << 20)}
PRE_ROLL = 1.0  # Seconds decoded before `start`: a codec needs some to settle after a seek.


class Container(Source):
    def __init__(self, audio: Any, track: int | None) -> None:
        super().__init__()
        self._reader = Reader(audio)
        self.name = self._reader.name
        try:
            self._container = self._open()
            if not _described(self._container) and self._reader.seekable():
                self._container = self._open(PATIENT)
            self._choose(track)
        except BaseException:
            self._reader.close()
            raise

    def _open(self, options: dict[str, str] | None = None) -> InputContainer:
        self._reader.seek(0)
        try:
            return av.open(self._reader, "r", container_options=SEALED | (options or {}), metadata_errors="replace")
        except (av.FFmpegError, ValueError) as error:
            self._reader.check()
            raise AudioError(f"{self.name} is not an audio or video file, or is too damaged to open") from error

    def _choose(self, track: int | None) -> None:
        tracks = self._container.streams.audio
        if not tracks:
            raise AudioError(f"{self.name} has no audio track")
        if track is None:
            track = max(range(len(tracks)), key=lambda index: _preference(tracks[index]))
            if len(tracks) > 1:
                language = f" ({tracks[track].language})" if (tracks[track].language or "").isalpha() else ""
                self.warnings.append(f"used track {track}{language} of audio tracks 0 to {len(tracks) - 1}")
        elif track >= len(tracks):
            raise OptionError(f"{self.name} has no audio track {track}; its last is track {len(tracks) - 1}")
        self.track, self._stream = track, tracks[track]
        if self._stream.codec_context is None:
            raise AudioError(f"{self.name} has audio in a format that cannot be decoded")
        self.channels = max(1, self._stream.channels)
        if self._stream.sample_rate:
            limits.check_format(self.name, self._stream.sample_rate, self.channels)
        self.frame_rate = _frame_rate(self._container)
        if (self._container.duration or 0) > 0:
            self.duration = (self._container.duration or 0) / av.time_base
            limits.check_length(self.name, self.duration)

    def pieces(self, start: float) -> Iterator[Piece]:
        for stream in self._container.streams:
            if stream is not self._stream:
                stream.discard = Discard.all  # Where there is an index, the picture is then not even read.
        decoder = Decoder(self._container, self._stream, self.warnings)
        sought = start > PRE_ROLL and self._reader.seekable() and decoder.seek(start - PRE_ROLL)
        try:
            yield from resampled(self.name, Clock(self.name, decoder.frames(), None if sought else 0.0))
        except av.FFmpegError as error:
            raise AudioError(f"{self.name} has audio that cannot be converted: {error.strerror}") from error
        self._reader.check()

    def close(self) -> None:
        with suppress(av.FFmpegError):
            self._container.close()
        self._reader.close()


def _described(container: InputContainer) -> bool:
    return any(track.codec_context and track.sample_rate for track in container.streams.audio)


def _preference(track: av.AudioStream) -> tuple[bool, bool]:
    return track.codec_context is not None, Disposition.default in track.disposition


def _frame_rate(container: InputContainer) -> float | None:
    films = (video for video in container.streams.video if Disposition.attached_pic not in video.disposition)
    return next((float(film.guessed_rate) for film in films if film.guessed_rate), None)
