"""The containers that can carry a subtitle track."""

# For each suffix, FFmpeg's muxer and the subtitle codec that players expect in it.
CONTAINERS = {
    ".mkv": ("matroska", "subrip"),
    ".mp4": ("mp4", "mov_text"),
    ".m4v": ("mp4", "mov_text"),
    ".mov": ("mov", "mov_text"),
    ".webm": ("webm", "webvtt"),
}
