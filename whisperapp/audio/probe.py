"""Facts about a file that take no decoding."""

import os
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager

import av
from av.container import InputContainer

from .demuxer import packets_of
from .input_file import InputFile
from .parts import Part, part_at
from .tracks import is_forced, is_secondary, language_of


@contextmanager
def opened(path: str | os.PathLike[str], options: dict[str, str] | None = None) -> Iterator[InputContainer]:
    with closing(InputFile(path)) as file, Part(file).open(options or {}) as container:
        yield container
        file.check()


def subtitle_languages(path: str | os.PathLike[str]) -> set[str | None]:
    """Of the tracks that subtitle the whole programme; None stands for one whose language is not stated."""
    with opened(path) as container:
        tracks = container.streams.subtitles
        return {language_of(track) for track in tracks if not (is_forced(track) or is_secondary(track))}


def audio_track(path: str | os.PathLike[str], track: int | None = None, languages: tuple[str, ...] = ()) -> int:
    """The track that would be read. It raises what opening the file would."""
    from .container import Container  # It imports NumPy.

    with closing(Container(path, track, languages)) as container:
        return container.track or 0


def track_checksums(path: str | os.PathLike[str]) -> list[tuple[int, float]]:
    """For each audio track, the CRC-32 of its packets and the time of the first. Remuxing keeps the checksum."""
    with closing(InputFile(path)) as file, (part := part_at(file)).open({}) as container:
        checksums = {track.index: 0 for track in container.streams.audio}
        origin, times = (container.start_time or 0) / av.time_base, {}
        for packet in packets_of(container, *container.streams.audio) if checksums else ():
            index = packet.stream_index
            checksums[index] = zlib.crc32(packet, checksums[index])
            if index not in times and packet.pts is not None:
                times[index] = float(packet.pts * packet.time_base) - origin
        # A joined file's sound counts too.
        joined = part.following()
        while joined and (data := file.read(1 << 20)):
            checksums = {index: zlib.crc32(data, checksum) for index, checksum in checksums.items()}
        file.check()
        return [(checksum, times.get(index, 0.0)) for index, checksum in checksums.items()]
