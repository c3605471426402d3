"""Find the cuts between a video's shots.

Each frame is shrunk to a thumbnail and compared with the one before. A cut is a change that is large, that stands far
above the changes around it, as motion does not, and that lasts, as a flash does not.
"""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from itertools import chain, product

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from .demuxer import INDEXED, MAX_OVERLAP, packets_of
from .input_file import InputFile
from .parts import Part
from .tracks import picture_of

THUMBNAIL = (64, 36)
LEAST_CHANGE = 6.0  # The mean difference of red, green and blue, of 255.
STANDS_OUT = 2.5  # Times the changes around it.
AROUND = 12  # Frames on either side: enough to see that a cartoon holds each drawing for several.
LASTS = 5  # Frames; longer than a flash.
MARGIN = 1.0  # Seconds looked at beyond a selected part.


def find_shot_changes(video: str | os.PathLike[str]) -> list[float]:
    """The time of the first frame of each shot but the first, on the transcript's clock. Empty for sound alone."""
    with closing(InputFile(video)) as file:
        return shot_changes_in(Part(file), 0.0, None)


def shot_changes_in(part: Part, start: float, end: float | None) -> list[float]:
    with part.open({}) as container:
        if (picture := picture_of(container)) is None or picture.codec_context is None:
            return []
        cuts = list(_cuts(_thumbnails(container, picture, start - MARGIN, (end or np.inf) + MARGIN)))
    part.file.check()
    return [round(time, 3) for time in cuts if start <= time <= (end or time)]


def _cuts(thumbnails: Iterable[tuple[float, np.ndarray]]) -> Iterator[float]:
    frames: deque[tuple[float, np.ndarray, float]] = deque(maxlen=2 * AROUND + 1)
    for time, image, change in _padded(_changes(thumbnails)):
        frames.append((time, image, change))
        if len(frames) < 2 * AROUND + 1 or (change := frames[AROUND][2]) < LEAST_CHANGE:
            continue
        times, images, changes = zip(*frames, strict=True)
        usual = sorted(changes[:AROUND] + changes[AROUND + 1 :])[-3]  # Another cut may be near, on either side.
        pairs = product(images[AROUND - LASTS : AROUND], images[AROUND : AROUND + LASTS])
        if change > STANDS_OUT * usual and all(_distance(*pair) > change / 2 for pair in pairs):
            yield times[AROUND]


def _changes(thumbnails: Iterable[tuple[float, np.ndarray]]) -> Iterator[tuple[float, np.ndarray, float]]:
    before = None
    for time, image in thumbnails:
        yield time, image, 0.0 if before is None else _distance(before, image)
        before = image


def _padded(frames: Iterator[tuple[float, np.ndarray, float]]) -> Iterator[tuple[float, np.ndarray, float]]:
    """With the first and the last frame held, so that a cut near either end has frames around it."""
    if frame := next(frames, None):
        yield from [frame] * AROUND
        for frame in frames:
            yield frame
        yield from [(frame[0], frame[1], 0.0)] * AROUND


def _distance(one: np.ndarray, other: np.ndarray) -> float:
    return float(np.abs(one - other).mean())


def _thumbnails(
    container: InputContainer, picture: av.VideoStream, start: float, end: float
) -> Iterator[tuple[float, np.ndarray]]:
    tick, origin = float(picture.time_base or 0), (container.start_time or 0) / av.time_base
    if start > 0 and container.format.name.split(",")[0] in INDEXED:
        with suppress(av.FFmpegError, OverflowError):
            container.seek(round((start + origin) * av.time_base))
    shrinker, step, time = VideoReformatter(), 1 / float(picture.guessed_rate or 25), -np.inf
    for frame in rough_frames(picture, packets_of(container, picture)):
        # An AVI file times its packets only, and its frames are shown as they leave the decoder.
        ticks = frame.dts if container.format.name == "avi" else frame.pts
        stamp = time + step if ticks is None else ticks * tick - origin
        if stamp < time - MAX_OVERLAP:  # The clock starts again, as in joined files.
            origin, stamp = origin - (time + step - stamp), time + step
        if (time := stamp) > end:
            return
        if time >= start:
            small = shrinker.reformat(frame, *THUMBNAIL, "rgb24", interpolation="AREA", threads=1)
            yield time, small.to_ndarray().astype(np.int16)


def rough_frames(picture: av.VideoStream, packets: Iterable[av.Packet]) -> Iterator[av.VideoFrame]:
    """Decoded on all cores and without deblocking. What is damaged is left out."""
    codec = picture.codec_context
    codec.options, codec.thread_type = {"skip_loop_filter": "all", "flags2": "+fast"}, "AUTO"
    for packet in chain(packets, [None]):
        with suppress(av.FFmpegError):
            yield from codec.decode(packet)
