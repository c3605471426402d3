"""A track's frames and their timestamps, read on past any damage."""

from collections.abc import Iterator

import av
from av.container import InputContainer

from .clock import Timed

MAX_FAILED_READS = 100  # In a row.


class Decoder:
    def __init__(self, container: InputContainer, stream: av.AudioStream, warnings: list[str]) -> None:
        self._container, self._stream, self._warnings = container, stream, warnings
        self._origin = (container.start_time or 0) / av.time_base
        self._tick = float(stream.time_base or 0)

    def seek(self, seconds: float) -> bool:
        try:
            self._container.seek(int((seconds + self._origin) / self._tick), stream=self._stream)
        except av.FFmpegError:
            return False
        return True

    def frames(self) -> Iterator[Timed]:
        codec = self._stream.codec_context
        codec.thread_count = 1
        for packet in self._packets():
            try:
                frames = codec.decode(packet)
            except av.FFmpegError:
                if not self._warnings:
                    self._warnings.append("damaged audio was skipped")
                continue
            for frame in frames:
                yield (None if frame.pts is None else frame.pts * self._tick - self._origin), frame

    def _packets(self) -> Iterator[av.Packet | None]:
        failures = 0
        while failures < MAX_FAILED_READS:
            try:
                for packet in self._container.demux(self._stream):
                    if packet.size:
                        failures = 0
                        yield packet
                break
            except av.FFmpegError:
                failures += 1
        yield None
