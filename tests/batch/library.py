"""Small libraries of recordings, and runs over them."""

import os
import re
import shutil
from itertools import count
from pathlib import Path

import av

from tests.media import noise, write_media
from whisperapp.cli import main

_seeds = count()


def record(*names, seconds=0.1):
    """Each has a sound of its own, and all have one size."""
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        write_media(name, noise(seconds, seed=next(_seeds)), format="wav", codec="pcm_s16le")


def film(name):
    write_media(name, noise(2, seed=next(_seeds)), video=True)


def remux(source, target):
    with av.open(source) as old, av.open(target, "w") as new:
        streams = [new.add_stream_from_template(stream) for stream in old.streams]
        for packet in old.demux():
            if packet.dts is not None:
                packet.stream = streams[packet.stream.index]
                new.mux(packet)


def run(line):
    return main(line.split())


def subtitles(folder="."):
    """Which recording each subtitle file is of."""
    return {path.as_posix(): path.read_text("utf-8").splitlines()[-2] for path in Path(folder).rglob("*.srt")}


def takes(pattern="*.srt"):
    """Which of the fake model's results each file holds."""
    return {path.as_posix(): int(re.search(r"Take (\d+)", path.read_text())[1]) for path in Path().rglob(pattern)}


def correct(name, old="Take", new="Corrected Take"):
    Path(name).write_text(Path(name).read_text().replace(old, new))


def forget():
    shutil.rmtree(os.environ["XDG_STATE_HOME"])
