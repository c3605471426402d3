"""The size names that stand for hub ids. Importing this does not import torch."""

_OPENAI = "tiny tiny.en base base.en small small.en medium medium.en large-v2 large-v3 large-v3-turbo"
_DISTILLED = "small.en medium.en large-v2 large-v3 large-v3.5"

SIZES = {
    **{size: f"openai/whisper-{size}" for size in _OPENAI.split()},
    "large-v1": "openai/whisper-large",
    "large": "openai/whisper-large-v3",
    "turbo": "openai/whisper-large-v3-turbo",
    **{f"distil-{size}": f"distil-whisper/distil-{size}" for size in _DISTILLED.split()},
}
