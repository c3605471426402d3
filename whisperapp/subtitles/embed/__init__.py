"""Copy a video, adding its subtitles as a track. Nothing is encoded again."""

import os
from collections import deque
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import av
from av.container import OutputContainer
from av.stream import Disposition

from ...audio.input_file import InputFile
from ...audio.parts import LENIENT_TAGS, Part
from ...audio.tracks import picture_of
from ...errors import OutputError, WhisperAppError
from ...text.languages import find_language, language_code, three_letter_code
from ...transcript import Transcript
from ..containers import CONTAINERS
from ..files import atomic_path
from ..formats import display_cues
from ..reading import Script
from ..style import Style
from .quicktime import write_languages
from .streams import copy_streams
from .timestamps import Timestamps
from .track import add_track

GENERATE_PTS = {"fflags": "+genpts"}  # MPEG program streams time only some of their frames.
ALL_BOXES = {"strict": "unofficial"}  # Or MP4 loses Dolby Vision and 360-degree projections.


def embed(
    video: str | os.PathLike[str],
    transcript: Transcript | str | os.PathLike[str],
    output: str | os.PathLike[str],
    language: str | None = None,
    **style: Any,
) -> None:
    """`transcript` may be the path of a subtitle file, which keeps its times and markup; `language` is its text's.

    The suffix of `output` picks the container: .mkv takes any video, and .mp4, .m4v, .mov and .webm their own.
    """
    parsed, language = Style.parse(**style), language and language_code(language)
    if (suffix := Path(output).suffix.lower()) not in CONTAINERS:
        raise OutputError(f"cannot put subtitles in {output}: end its name in {', '.join(CONTAINERS)}")
    format, codec = CONTAINERS[suffix]
    with closing(InputFile(video)) as file:
        if os.path.exists(output) and os.path.samefile(video, output):
            raise OutputError(f"the copy of {file.name} cannot replace it")
        part, ass = Part(file), None
        try:
            timestamps = Timestamps(part)
            with part.open(GENERATE_PTS) as source, atomic_path(output) as partial:
                if not isinstance(transcript, Transcript):
                    picture = picture_of(source)
                    script = Script.read(transcript, frame_rate=float((picture and picture.guessed_rate) or 0) or None)
                    transcript = script.transcript()
                    if script.format == "ass" and format == "matroska" and not style:  # FFmpeg misreads negative times.
                        cut = [replace(s, start=max(s.start, 0), end=max(s.end, 0)) for s in transcript.segments]
                        ass = script.retimed(cut)
                cues = display_cues(transcript, parsed)
                with av.open(str(partial.absolute()), "w", format, container_options=ALL_BOXES, **LENIENT_TAGS) as copy:
                    streams, packets = copy_streams(source, copy)
                    track, subtitles = add_track(copy, codec, cues, ass)
                    track.metadata["language"] = _tag(language or transcript.language_of(), format)
                    track.disposition = Disposition.default
                    tags = [stream.metadata.get("language") for stream in copy.streams]
                    _interleave(copy, timestamps.retimed(source, packets), streams, deque(subtitles))
                file.check()
                if format == "mov":
                    write_languages(partial, tags)
        except (av.FFmpegError, ValueError) as error:
            if isinstance(error, WhisperAppError):
                raise
            raise OutputError(f"cannot copy {file.name} into {output}: {getattr(error, 'strerror', error)}") from None


def _tag(language: str | None, format: str) -> str:
    code = find_language(language or "")
    return three_letter_code(code, bibliographic=format != "mp4") if code else "und"


def _interleave(
    copy: OutputContainer, packets: Iterable[av.Packet], streams: dict[int, Any], subtitles: deque[av.Packet]
) -> None:
    for packet in packets:
        if packet.stream_index in streams:
            while subtitles and _time(subtitles[0]) <= _time(packet):
                copy.mux(subtitles.popleft())
            packet.stream = streams[packet.stream_index]
            copy.mux(packet)
    copy.mux(list(subtitles))


def _time(packet: av.Packet) -> float:
    return (packet.dts or 0) * float(packet.time_base)
