"""What the editor needs to play a job's recording: the file, its peaks, and its sound if no browser can decode that."""

import os
import shutil
import wave
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, Any

import av
import numpy as np

from ...audio import RATE
from ...audio.parts import LENIENT_TAGS, SEALED
from ...audio.recording import Recording, open_audio
from ..refusals import Refusal
from .calls import User
from .recordings import open_stored

PEAK_RATE = 100  # Peaks a second.

# What Chromium and Firefox both play. With any other sound, a browser may show the picture and stay silent.
_CONTAINERS = {"mp4", "webm", "ogg", "mp3", "wav", "flac"}
_CODECS = {"aac", "mp3", "opus", "vorbis", "flac", "pcm_s16le", "pcm_s24le", "pcm_f32le", "pcm_u8"}


def playback(user: User, job: str) -> dict[str, Any]:
    stored, path = user.recording(job), _folder(user, job) / "recording"
    try:
        os.link(stored, path)
    except OSError:  # It is there already, or the cache is on another file system.
        if not path.exists():
            with _written(path) as copy, stored.open("rb") as file:
                shutil.copyfileobj(file, copy)
    with _opened(user, job) as recording:
        track = recording.track
    with path.open("rb") as file, av.open(file, "r", container_options=SEALED, **LENIENT_TAGS) as container:
        codecs = [
            stream.codec_context and stream.codec_context.codec.canonical_name for stream in container.streams.audio
        ]
        is_known = bool(_CONTAINERS & set(container.format.name.split(","))) and set(codecs) <= _CODECS
        # A browser chooses among tracks by its own rule, and cannot seek where no length is stated, as in its own WebM.
        is_plain = len(codecs) == 1 and not track and bool(container.duration)
        has_picture = bool(container.streams.video)
    return {"recording": path.as_posix(), "plays_as_it_is": is_known and is_plain, "has_picture": has_picture}


def decode(user: User, job: str, with_sound: bool) -> dict[str, Any]:
    """The paths of the peaks, a byte each, and of a WAV file. Both are on the transcript's clock."""
    folder = _folder(user, job)
    peaks, sound = folder / "peaks", folder / "sound.wav"
    if not peaks.exists() or (with_sound and not sound.exists()):
        with user.service.queue.place(), _opened(user, job) as recording, ExitStack() as files:
            writer = None
            if with_sound:
                user.service.jobs.check_room(round(2 * RATE * (recording.duration or 0)))
                writer = files.enter_context(wave.open(files.enter_context(_written(sound)), "wb"))
                writer.setparams((1, 2, RATE, 0, "NONE", ""))
            output, left, step = files.enter_context(_written(peaks)), np.zeros(0, np.float32), RATE // PEAK_RATE
            for block in recording.blocks():
                if user.service.queue.is_draining:
                    raise Refusal.shutting_down()
                samples = block[0].clip(-1, 1)
                if writer:
                    writer.writeframes((samples * 32767).astype("<i2").tobytes())
                left = np.concatenate([left, np.abs(samples)])
                whole, left = np.split(left, [len(left) // step * step])
                # The root keeps quiet speech visible beside loud.
                output.write((np.sqrt(whole.reshape(-1, step).max(axis=1)) * 255).astype(np.uint8).tobytes())
    return {"peaks": peaks.as_posix(), "peak_rate": PEAK_RATE, "sound": sound.as_posix()}


def _folder(user: User, job: str) -> Path:
    return user.cache.made(user.cache.folder_of(user.job(job).id, user.owner))


@contextmanager
def _opened(user: User, job: str) -> Iterator[Recording]:
    """The track that was transcribed."""
    options = user.job(job).options
    with (
        open_stored(user, job) as file,
        open_audio(file, track=options.get("track"), languages=tuple(options.get("language", ()))) as recording,
    ):
        yield recording


@contextmanager
def _written(path: Path) -> Iterator[IO[bytes]]:
    """A file that appears only when it is whole, as another tab may ask for it meanwhile."""
    with NamedTemporaryFile(dir=path.parent, delete=False) as file:
        yield file
    os.replace(file.name, path)
