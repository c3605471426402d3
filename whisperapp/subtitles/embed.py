"""Copy a video, adding its subtitles as a track. Nothing is encoded again."""

import os
from collections import deque
from collections.abc import Iterator
from contextlib import closing
from fractions import Fraction
from html import escape
from itertools import pairwise
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer, OutputContainer
from av.stream import Disposition, Stream

from ..audio.input_file import InputFile
from ..audio.parts import LENIENT_TAGS, SEALED
from ..errors import AudioError, OutputError
from ..transcript import Transcript
from .containers import CONTAINERS, track_language
from .cues import Cue
from .files import atomic_path
from .formats import display_cues, escape_srt
from .style import Style

MILLISECOND = Fraction(1, 1000)
MOV_TEXT_STYLE = b"""[Script Info]
[V4+ Styles]
Format: Name, Fontname, Fontsize, PrimaryColour, Alignment
Style: Default,Arial,16,&Hffffff,2
"""


def embed(video: str | os.PathLike[str], transcript: Transcript, output: str | os.PathLike[str], **style: Any) -> None:
    """The suffix of `output` picks the container: .mkv takes any video, and .mp4, .m4v, .mov and .webm their own."""
    cues = display_cues(transcript, Style.parse(**style))
    if (suffix := Path(output).suffix.lower()) not in CONTAINERS:
        raise OutputError(f"cannot put subtitles in {output}: end its name in {', '.join(CONTAINERS)}")
    format, codec = CONTAINERS[suffix]
    with closing(InputFile(video)) as reader, _opened(reader) as source:
        if os.path.exists(output) and os.path.samefile(video, output):
            raise OutputError(f"the copy of {reader.name} cannot replace it")
        with atomic_path(output) as partial:
            try:
                with av.open(str(partial.absolute()), "w", format=format, **LENIENT_TAGS) as copy:
                    streams = _copy_header(source, copy)
                    track = _add_track(copy, codec, transcript.language_of())
                    _interleave(source, copy, streams, deque(_packets(cues, track, codec)))
            except (av.FFmpegError, ValueError) as error:
                cause = getattr(error, "strerror", error)
                raise OutputError(f"cannot copy {reader.name} into {output}: {cause}") from None
            reader.check()


def _opened(reader: InputFile) -> InputContainer:
    try:
        return av.open(reader, "r", container_options=SEALED | {"fflags": "+genpts"}, **LENIENT_TAGS)
    except (av.FFmpegError, ValueError):
        raise AudioError(f"{reader.name} is not an audio or video file, or is too damaged to open") from None


def _copy_header(source: InputContainer, copy: OutputContainer) -> dict[int, Stream]:
    """Add each stream, and return the new ones by the old ones' indices."""
    streams = {}
    for stream in source.streams:
        try:
            if stream.type == "data":  # Time codes and chapter text, which the muxer writes anew.
                continue
            streams[stream.index] = twin = copy.add_stream_from_template(stream, opaque=True)
        except ValueError:
            if stream.type in ("audio", "video"):
                raise
            continue
        twin.metadata.update(stream.metadata)
        twin.disposition = (
            stream.disposition & ~Disposition.default if stream.type == "subtitle" else stream.disposition
        )
        is_hvc1 = stream.type == "video" and stream.codec_context and stream.codec_context.codec_tag == "hvc1"
        if is_hvc1 and twin.codec_context and copy.format.name != "matroska":
            twin.codec_context.codec_tag = "hvc1"  # Apple's players refuse HEVC under its other tag.
    copy.metadata.update(source.metadata)
    copy.set_chapters(source.chapters())
    return streams


def _add_track(copy: OutputContainer, codec: str, language: str | None) -> Stream:
    track: Any
    if codec == "mov_text":  # Its encoder makes the sample description that players need, from an ASS style.
        track = copy.add_stream(codec, time_base=MILLISECOND)
        track.codec_context.subtitle_header = MOV_TEXT_STYLE
    else:
        track = copy.add_mux_stream(codec, time_base=MILLISECOND)
    track.metadata["language"] = track_language(language)
    track.disposition = Disposition.default
    return track  # type: ignore[no-any-return]


def _packets(cues: list[Cue], track: Stream, codec: str) -> Iterator[av.Packet]:
    for start, end, text in _screens(cues):
        if codec == "mov_text":
            data = text.encode()[:0xFFFF]
            packet = av.Packet(len(data).to_bytes(2) + data)
        else:
            packet = av.Packet((escape(text, quote=False) if codec == "webvtt" else escape_srt(text)).encode())
        packet.stream, packet.time_base, packet.is_keyframe = track, MILLISECOND, True
        packet.pts = packet.dts = round(start * 1000)
        packet.duration = round(end * 1000) - round(start * 1000)
        yield packet


def _screens(cues: list[Cue]) -> Iterator[tuple[float, float, str]]:
    """What is on screen from one change to the next: MP4 cannot hold cues that overlap."""
    waiting, shown = deque(cues), list[Cue]()
    for start, end in pairwise(sorted({time for cue in cues for time in (cue.start, cue.end)})):
        while waiting and waiting[0].start <= start:
            shown.append(waiting.popleft())
        if shown := [cue for cue in shown if cue.end > start]:
            yield start, end, "\n".join(cue.text for cue in shown)


def _interleave(
    source: InputContainer, copy: OutputContainer, streams: dict[int, Stream], subtitles: deque[av.Packet]
) -> None:
    """The copy's clock starts at zero, as the transcript's does."""
    origin = Fraction(source.start_time or 0, av.time_base)
    for packet in source.demux():
        if not (packet.size and packet.stream) or packet.stream.index not in streams:
            continue
        shift = round(origin / packet.time_base)
        packet.pts, packet.dts = (None if time is None else time - shift for time in (packet.pts, packet.dts))
        now = (packet.dts or 0) * packet.time_base
        while subtitles and (subtitles[0].pts or 0) * MILLISECOND <= now:
            copy.mux(subtitles.popleft())
        packet.stream = streams[packet.stream.index]
        copy.mux(packet)
    copy.mux(list(subtitles))
