"""Name a transcript's speakers after samples of known voices."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from ..audio.recording import AudioInput, open_audio
from ..errors import AudioError
from ..options import Options
from ..transcript import Transcript
from ..windows.reading import read_windows
from ..windows.window import FRAME_SECONDS
from .clustering import signal_in
from .filterbank import FRAME_RATE
from .label import windows_with_words
from .model import SpeakerModel
from .phrases import features_of
from .stage import speaker_names

ENOUGH = 20 * FRAME_RATE  # Frames of one voice. More would hardly change its embedding.
MATCH = 0.6  # The least cosine, corrected for length.


def name_known(
    transcript: Transcript,
    audio: AudioInput,
    model: SpeakerModel,
    references: Mapping[str, AudioInput],
    options: Options | None = None,
) -> Transcript:
    """A copy in which each sample's name goes to the speaker with that voice, if there is one."""
    known = {name: _speech_in(name, sample) for name, sample in references.items()}
    heard = _speech_by_speaker(transcript, audio, options or Options())
    if not (known and heard):
        return transcript
    samples, speakers = (
        np.stack(model.embed(each.values())) / signal_in(np.array([*map(len, each.values())]) / FRAME_RATE)[:, None]
        for each in (known, heard)
    )
    likeness, names = samples @ speakers.T, {}
    while likeness.max() > MATCH:
        sample, speaker = np.unravel_index(likeness.argmax(), likeness.shape)
        names[list(heard)[speaker]] = list(known)[sample]
        likeness[sample] = likeness[:, speaker] = 0
    # Whoever already had one of those names must give it up, or two speakers would become one.
    unused = (name for name in speaker_names(()) if name not in known and name not in transcript.speakers)
    displaced = {old: next(unused) for old in transcript.speakers if old in known and old not in names}
    return transcript.rename_speakers(names | displaced)


def _speech_in(name: str, sample: AudioInput) -> np.ndarray:
    found: list[np.ndarray] = []
    with open_audio(sample) as recording:
        for windows, _ in read_windows(recording, 0.0, vad=True, cores=1):
            for window in windows:
                features = features_of(window)
                places = (np.arange(len(features)) / FRAME_RATE / FRAME_SECONDS).astype(int)
                found += list(features[window.speech.take(places, mode="clip")])
            if len(found) >= ENOUGH:
                break
    if not found:
        raise AudioError(f"the sample of {name!r:.60} has no speech")
    return np.stack(found[:ENOUGH])


def _speech_by_speaker(transcript: Transcript, audio: AudioInput, options: Options) -> dict[str, np.ndarray]:
    found: dict[str, list[np.ndarray]] = defaultdict(list)
    for window, segments in windows_with_words(transcript, audio, options):
        features = features_of(window)
        for segment in segments:
            if segment.speaker and len(found[segment.speaker]) < ENOUGH:
                word = segment.words[0]
                first, stop = (max(round((time - window.start) * FRAME_RATE), 0) for time in (word.start, word.end))
                found[segment.speaker] += list(features[first:stop].copy())
    return {speaker: np.stack(frames[:ENOUGH]) for speaker, frames in found.items() if frames}
