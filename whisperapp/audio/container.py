"""Audio and video files, through PyAV."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import av
from av.container import InputContainer
from av.stream import Disposition

from ..errors import AudioError, OptionError
from . import limits
from .clock import Clock
from .damage import Damage
from .decoder import BARE, TrackDecoder
from .input_file import InputFile
from .runs import resampled
from .source import Chunk, Source
from .tracks import best_track, has_format

# Playlists, concat scripts and reference movies open their parts through a protocol, and no protocol has this name.
SEALED = {"protocol_whitelist": "none"}
# Tags are often not UTF-8. PyAV 19 takes that in its stride, and no longer knows this argument.
LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
# In a broadcast stream or an FLV file, a track shows itself only with its first packet.
PATIENT = {"analyzeduration": str(600 * av.time_base), "probesize": str(200 << 20)}
# FFmpeg searches a WAV file's first 32 packets for disguised surround sound, which takes longer than decoding a clip.
HASTY = {"max_probe_packets": "2"}
# With its parser on, FFmpeg hides how many bytes of a bare AAC file it passed over as damaged.
UNPARSED = {"fflags": "+noparse"}
UNKNOWN_SIZE = 0x7FFF0000  # Programs that write WAV to a pipe put this, or more, in the header.
PRE_ROLL = 1.0  # Seconds decoded before `start`: a codec needs some to settle after a seek.


class Container(Source):
    def __init__(self, audio: Any, track: int | None, languages: tuple[str, ...] = ()) -> None:
        super().__init__()
        self._file = InputFile(audio)
        self.name = self._file.name
        try:
            self._container = self._open_for(track) if self._file.seekable() else self._open(PATIENT)
            self._file.check()
            self._choose(track, languages)
            self._time(self._container)
        except BaseException:
            self._file.close()
            raise

    def _open_for(self, track: int | None) -> InputContainer:
        """A quick look, and a second one in the few cases that need it."""
        container = self._open(HASTY if self._file.signature.startswith(b"RIFF") else {})
        if not _described(container, track):
            return self._open(PATIENT)
        if container.format.name == "aac":
            self._time(container)  # FFmpeg's estimate needs the parser.
            return self._open(UNPARSED)
        return container

    def _open(self, options: dict[str, str]) -> InputContainer:
        self._file.seek(0)
        try:
            return av.open(self._file, "r", container_options=SEALED | options, **LENIENT_TAGS)
        except (av.FFmpegError, ValueError) as error:
            self._file.check()
            raise AudioError(f"{self.name} is not an audio or video file, or is too damaged to open") from error

    def _choose(self, track: int | None, languages: tuple[str, ...]) -> None:
        tracks = self._container.streams.audio
        if not tracks:
            raise AudioError(f"{self.name} has no audio track")
        if track is None:
            track = best_track(tracks, languages)
            if len(tracks) > 1:
                language = f" ({tracks[track].language})" if (tracks[track].language or "").isalpha() else ""
                self.warnings.append(f"used track {track}{language} of audio tracks 0 to {len(tracks) - 1}")
        elif track >= len(tracks):
            raise OptionError(f"{self.name} has no audio track {track}; its last is track {len(tracks) - 1}")
        self.track, self._stream = track, tracks[track]
        if self._stream.codec_context is None:
            raise AudioError(f"{self.name} has audio in a format that cannot be decoded")
        self.channels = max(1, self._stream.codec_context.channels)
        if self._stream.codec_context.sample_rate:
            limits.check_format(self.name, self._stream.codec_context.sample_rate, self.channels)
        self.frame_rate = _frame_rate(self._container)

    def _time(self, container: InputContainer) -> None:
        seconds = (container.duration or 0) / av.time_base
        if container.format.name not in BARE:  # Their length is a guess, far too high if they begin with silence.
            limits.check_length(self.name, seconds)
        if 0 < seconds <= limits.MAX_HOURS * 3600:
            self.duration = seconds

    def chunks(self, start: float) -> Iterator[Chunk]:
        damage = Damage(self.warnings, start)
        decoder = TrackDecoder(self._container, self._stream, damage)
        position = decoder.skip_to(start - PRE_ROLL, self._file.seekable()) if start > PRE_ROLL else 0.0
        clock = Clock(self.name, decoder.frames(), position, damage)
        try:
            yield from resampled(self.name, clock)
        except av.FFmpegError as error:
            raise AudioError(f"{self.name} has audio that cannot be converted: {error.strerror}") from error
        self._file.check()
        if clock.end:
            damage.ended(clock.end, self._promised_by_riff(clock.end) or decoder.promised_end())

    def _promised_by_riff(self, end: float) -> float | None:
        """FFmpeg quietly shortens a WAV file's stated length to fit the file."""
        stated, size = int.from_bytes(self._file.signature[4:], "little"), self._container.size
        if self._container.format.name == "wav" and self._file.signature.startswith(b"RIFF") and size:
            return end * stated / size if stated < UNKNOWN_SIZE else None
        return None

    def close(self) -> None:
        with suppress(av.FFmpegError):
            self._container.close()
        self._file.close()


def _described(container: InputContainer, track: int | None) -> bool:
    tracks = container.streams.audio
    return any(map(has_format, tracks if track is None else tracks[track : track + 1]))


def _frame_rate(container: InputContainer) -> float | None:
    films = (video for video in container.streams.video if Disposition.attached_pic not in video.disposition)
    return next((float(film.guessed_rate) for film in films if film.guessed_rate), None)
