"""Audio and video files, through PyAV."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from typing import Any

import av
from av.container import InputContainer

from ..errors import AudioError, OptionError
from . import limits
from .clock import Clock
from .damage import Damage
from .decoder import Decoded, Loss, TrackEnd
from .demuxer import BARE, Demuxer
from .frames import counted, stamped
from .input_file import InputFile
from .overlaps import without_overlaps
from .parts import Unsized, part_at, sample_chunk
from .processes import decoded
from .runs import FrameRun
from .shots import shot_changes_in
from .source import Chunk, Source
from .tracks import best_track, has_format, picture_of
from .truncation import FRAMINGS, ends_inside_packet

# In a broadcast stream or an FLV file, a track's format is known only from its first packet, which may come late.
LONG_PROBE = {"analyzeduration": str(600 * av.time_base), "probesize": str(200 << 20)}
# FFmpeg searches a WAV file's first 32 packets for disguised surround sound, which takes longer than decoding a clip.
SHORT_PROBE = {"max_probe_packets": "2"}
# With its parser on, FFmpeg hides how many bytes of a bare AAC file it passed over as damaged.
UNPARSED = {"fflags": "+noparse"}
PRE_ROLL = 1.0  # Seconds decoded before `start`: a codec's output is wrong just after a seek.


class Container(Source):
    def __init__(self, audio: Any, track: int | None, languages: tuple[str, ...] = ()) -> None:
        super().__init__()
        self._file = InputFile(audio)
        self.name, self.seekable = self._file.name, self._file.seekable()
        self._damage = Damage(self.warnings)
        try:
            self._samples = sample_chunk(self._file)
            self._part = part_at(self._file)
            container, options = self._open(track)
            self._file.check()
            self.track = self._choose(container, track, languages)
            self._read_duration(container)
            self._demuxer = Demuxer(self._part, container, self.track, options)
        except BaseException:
            self._file.close()
            raise

    def _open(self, track: int | None) -> tuple[InputContainer, dict[str, str]]:
        """Open the file with a short probe, and again only if that does not describe the track or it is bare AAC."""
        options = LONG_PROBE
        if self.seekable:
            quick = SHORT_PROBE if self._file.peek(4) == b"RIFF" else {}
            container = self._part.open(quick)
            if _has_track_format(container, track):
                if container.format.name != "aac":
                    return container, quick
                self._read_duration(container)  # FFmpeg's estimate needs the parser.
                options = UNPARSED
        return self._part.open(options), options

    def _choose(self, container: InputContainer, track: int | None, languages: tuple[str, ...]) -> int:
        tracks = container.streams.audio
        if not tracks:
            raise AudioError(f"{self.name} has no audio track")
        if track is None:
            track = best_track(tracks, languages)
            if len(tracks) > 1:
                language = f" ({tracks[track].language})" if (tracks[track].language or "").isalpha() else ""
                self.warnings.append(f"used track {track}{language} of audio tracks 0 to {len(tracks) - 1}")
        elif track >= len(tracks):
            raise OptionError(f"{self.name} has no audio track {track}; its last is track {len(tracks) - 1}")
        if (codec := tracks[track].codec_context) is None:
            raise AudioError(f"{self.name} has audio in a format that cannot be decoded")
        self.channels = max(1, codec.channels)
        if codec.sample_rate:
            limits.check_format(self.name, codec.sample_rate, self.channels)
        if (picture := picture_of(container)) and picture.guessed_rate:
            self.frame_rate = float(picture.guessed_rate)
        return track

    def _read_duration(self, container: InputContainer) -> None:
        seconds = (container.duration or 0) / av.time_base
        if self._samples and isinstance(self._part, Unsized) and container.bit_rate:
            seconds = ((self._file.size or self._samples.end) - self._samples.start) * 8 / container.bit_rate
        if container.format.name not in BARE:  # Their length is a guess, far too high if they begin with silence.
            limits.check_length(self.name, seconds)
        if 0 < seconds <= limits.MAX_HOURS * 3600:
            self.duration = seconds

    def chunks(self, start: float, end: float | None, cores: int) -> Generator[Chunk]:
        self._damage.start = start
        skip_to = start - PRE_ROLL if start > PRE_ROLL else None
        position = 0.0 if skip_to is None else self._demuxer.skip_to(skip_to)
        stop = min(filter(None, (end, self.duration)), default=None)
        timed = counted if self._demuxer.format in BARE else stamped
        ends: list[TrackEnd] = []
        with closing(decoded(self._demuxer, skip_to, stop and stop - start, cores)) as track:
            clock = Clock(self.name, timed(_until_end(track, ends), self._damage), position, self._damage)
            try:
                yield from without_overlaps(clock, self._damage)
            except av.FFmpegError as error:
                raise AudioError(f"{self.name} has audio that cannot be converted: {error.strerror}") from error
        self._file.check()
        self._report(ends[0], clock.end)

    def _report(self, end: TrackEnd, time: float | None) -> None:
        if end.failed:
            self._damage.lost(None)
        if not time:
            return
        promised, format = end.promised, self._demuxer.format
        if self._samples and not end.joined:  # FFmpeg quietly shortens a stated length to fit the file.
            held = (self._file.size or self._file.tell()) - self._samples.start
            stated = time * (self._samples.end - self._samples.start) / max(held, 1)
            promised = max(stated, time)
            if isinstance(self._part, Unsized):
                self._damage.overran(time, stated)
        self._damage.ended(time, promised, format in FRAMINGS and ends_inside_packet(format, self._file.tail()))

    def shot_changes(self, start: float, end: float | None) -> list[float]:
        if picture_of(self._demuxer.container) is None:
            return []
        if not self.seekable:
            self.warnings.append("shot changes were not looked for: a pipe cannot be read twice")
            return []
        return shot_changes_in(self._part, start, end)

    def close(self) -> None:
        self._demuxer.close()
        self._file.close()


def _until_end(track: Iterable[Decoded], ends: list[TrackEnd]) -> Iterator[FrameRun | Loss]:
    for each in track:
        if isinstance(each, TrackEnd):
            ends.append(each)
        else:
            yield each


def _has_track_format(container: InputContainer, track: int | None) -> bool:
    tracks = container.streams.audio
    return any(map(has_format, tracks if track is None else tracks[track : track + 1]))
