"""Place cues by when people speak, whatever they say. It needs neither Whisper nor torch."""
