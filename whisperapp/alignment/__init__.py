"""Time text that is already known: a script, or the cues of a subtitle file."""
