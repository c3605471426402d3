"""From a transcript to cues and files, and from people's files back to text. Nothing here imports torch."""
