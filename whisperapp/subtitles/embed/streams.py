"""Give the copy the streams of its source, with all that says how to show them."""

import io
import mimetypes
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import cast

import av
from av.bitstream import BitStreamFilterContext
from av.container import InputContainer, OutputContainer
from av.stream import Disposition, Stream

from ...audio.demuxer import packets_of

# The muxer would choose a tag by the codec alone, but these say more: a profile, a pixel format, or what Apple plays.
MEANINGFUL_TAGS = {"prores", "rawvideo"}
MP4_TAGS = {"hvc1", "dvh1", "dvhe", "avc3"}


def copy_streams(source: InputContainer, copy: OutputContainer) -> tuple[dict[int, Stream], Iterator[av.Packet]]:
    """Returns the new streams by the old ones' indices, and the source's packets."""
    covers = [stream for stream in source.streams if Disposition.attached_pic in stream.disposition]
    packets = packets_of(source, *source.streams)
    first = list(islice(packets, len(covers)))  # FFmpeg gives cover art before all else.
    streams = {}
    for stream in source.streams:
        if stream in covers and copy.format.name != "mp4":
            continue
        if stream.type in ("audio", "video"):
            streams[stream.index] = _add_copy(stream, copy)
        elif stream.type == "subtitle" or (stream.type == "attachment" and copy.format.name == "matroska"):
            with suppress(ValueError):  # The container cannot hold it. Data streams are written anew by the muxer.
                streams[stream.index] = copy.add_stream_from_template(stream, opaque=True)
        if copied := streams.get(stream.index):
            copied.metadata.update(stream.metadata)
            is_subtitles = stream.type == "subtitle"
            copied.disposition = stream.disposition & ~Disposition.default if is_subtitles else stream.disposition
    if copy.format.name == "matroska":
        for packet in first:
            if packet.stream in covers:
                _attach(packet, copy)
    copy.metadata.update(source.metadata)
    copy.set_chapters(source.chapters())
    return streams, chain(first, packets)


def _add_copy(stream: Stream, copy: OutputContainer) -> Stream:
    try:
        copied = copy.add_stream_from_template(stream, opaque=True)
    except ValueError:
        if copy.format.name != "matroska":
            raise
        # Matroska wraps any Windows codec, but PyAV accepts only its native ones. A filter copies parameters unasked.
        with av.open(io.BytesIO(), "w", "matroska") as scratch:
            name, rate = ("mjpeg", stream.guessed_rate) if isinstance(stream, av.VideoStream) else ("flac", None)
            native = scratch.add_stream(name, rate, time_base=stream.time_base)
            copied = copy.add_stream_from_template(native, opaque=True)
        BitStreamFilterContext("null", stream, copied)
    if isinstance(stream, av.VideoStream) and stream.codec_context:
        _keep_picture(stream, cast(av.VideoStream, copied), copy.format.name in ("mp4", "mov"))
    return copied


def _keep_picture(stream: av.VideoStream, copied: av.VideoStream, is_mp4: bool) -> None:
    codec = stream.codec_context
    if codec.name in MEANINGFUL_TAGS or (is_mp4 and codec.codec_tag in MP4_TAGS):
        copied.codec_context.codec_tag = codec.codec_tag
    if ratio := stream.sample_aspect_ratio:  # The container's, which overrules the codec's.
        if av.__version__.startswith("18.") and not is_mp4 and ratio != (codec.sample_aspect_ratio or 1):
            raise ValueError("PyAV 18 would lose its aspect ratio: upgrade with `pip install -U av`")
        copied.codec_context.sample_aspect_ratio = ratio


def _attach(cover: av.Packet, copy: OutputContainer) -> None:
    """FFmpeg shows an attached image as a video stream, and would write it back as one."""
    assert cover.stream
    tags, codec = cover.stream.metadata, cover.stream.codec_context
    name = tags.get("filename") or f"cover.{codec.name.replace('mjpeg', 'jpg') if codec else 'jpg'}"
    copy.add_attachment(name, tags.get("mimetype") or mimetypes.guess_type(name)[0] or "image/jpeg", bytes(cover))
