"""Find a Whisper checkpoint, on disk or on the hub, and read it. Start reading at checkpoint.py."""

from .checkpoint import Checkpoint
from .dimensions import Dimensions
from .errors import CheckpointError
from .hub import download
from .weights import Weights

__all__ = ["Checkpoint", "CheckpointError", "Dimensions", "Weights", "download"]
