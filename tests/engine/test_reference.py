"""The reference computation picks the tokens that openai-whisper picks."""

from functools import cache

import pytest
import whisper

from benchmarks.peers import openai_checkpoint
from tests.media import speech
from whisperapp import Transcriber

REFERENCE = {"vad": False, "fold_padding": False, "temperature": 0}


@cache
def theirs(name):
    checkpoint = openai_checkpoint(name)
    model = whisper.Whisper(whisper.ModelDimensions(**checkpoint["dims"]))
    model.load_state_dict(checkpoint["model_state_dict"])
    return model.eval()


@cache
def ours(name):
    return Transcriber(name, device="cpu", precision="float32")


@pytest.mark.parametrize(
    ("model", "clip", "options"),
    [
        ("tiny", "medium", {}),
        ("tiny", "french", {}),
        ("tiny", "german", {"task": "translate"}),
        ("tiny", "other", {"without_timestamps": True}),
        ("tiny.en", "names", {}),
        ("tiny.en", "other", {"initial_prompt": "A walk in winter."}),
        ("tiny", "french", {"beam_size": 5}),
        ("tiny", "names", {"beam_size": 3, "patience": 2.0, "length_penalty": 0.5}),
        ("tiny.en", "names", {"beam_size": 4, "without_timestamps": True}),
    ],
)
def test_tokens_language_and_score_match_openai_whisper(model, clip, options):
    named = {name.removeprefix("initial_"): value for name, value in options.items()}
    mel = whisper.log_mel_spectrogram(whisper.pad_or_trim(speech(clip)))
    expected = whisper.decode(theirs(model), mel, fp16=False, language="en" if model == "tiny.en" else None, **named)

    transcript = ours(model).transcribe(speech(clip), **REFERENCE, **options)
    assert [token for segment in transcript.segments for token in segment.tokens] == expected.tokens
    assert transcript.language == expected.language
    # Without timestamps we ban them, so their small share of the probability goes to the text.
    tolerance = 1e-2 if options.get("without_timestamps") else 1e-3
    assert transcript.segments[0].avg_logprob == pytest.approx(expected.avg_logprob, abs=tolerance)
