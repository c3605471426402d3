"""A decoding process: it reads the file on its standard input, and writes its share of the pieces, pickled."""

import io
import json
import os
import pickle
import sys
from itertools import count

from .decoder import Piece, TrackDecoder, TrackEnd
from .demuxer import Demuxer
from .input_file import InputFile
from .parts import part_at


class SharedFile(io.RawIOBase):
    """Keeps its own position, since the descriptor's belongs to every process that has it."""

    def __init__(self, descriptor: int, name: str) -> None:
        self._descriptor, self.name, self._position = descriptor, name, 0

    def read(self, size: int = -1) -> bytes:
        data = os.pread(self._descriptor, size, self._position)
        self._position += len(data)
        return data

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, os.fstat(self._descriptor).st_size)[whence]
        if position < 0:
            raise ValueError("negative position")
        self._position = position
        return position


def write_pieces(
    name: str, track: int, options: dict[str, str], skip_to: float | None, first: int, step: int, seeks: bool
) -> None:
    """Pieces `first`, `first + step` and so on, to the end of the track."""
    part = part_at(InputFile(SharedFile(sys.stdin.fileno(), name)))
    demuxer = Demuxer(part, part.open(options), track, options)
    if skip_to is not None:
        demuxer.skip_to(skip_to)
    decoder = TrackDecoder(demuxer)
    for number in count(first, step):
        decoder.go_to(number, seeks)
        piece = Piece(decoder.seam(), list(decoder.piece(number)), decoder.seam())
        part.file.check()
        pickle.dump(piece, sys.stdout.buffer, pickle.HIGHEST_PROTOCOL)
        sys.stdout.buffer.flush()
        if any(isinstance(each, TrackEnd) for each in piece.decoded):
            return


if __name__ == "__main__":
    write_pieces(**json.loads(sys.argv[1]))
