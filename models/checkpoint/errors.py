class CheckpointError(Exception):
    """A checkpoint is unknown, out of reach, or not a whole Whisper model."""
