"""What a file's tracks are, as their tags and flags tell, and which one to read."""

import re
from collections.abc import Sequence

import av
from av.container import InputContainer
from av.stream import Disposition, Stream

from ..text.languages import find_language

SECONDARY = Disposition.visual_impaired | Disposition.descriptions | Disposition.comment | Disposition.karaoke
# Many files say so only in the track's title.
SECONDARY_TITLE = re.compile(
    r"comm?ent[aá]|kommentar|descri[pbcçz]|deskription|hörfilm|\b(?-i:AD|DVS)\b", re.IGNORECASE
)
FORCED_TITLE = re.compile(r"(?<!non.)\bforced\b|^signs\b", re.IGNORECASE)


def language_of(track: Stream) -> str | None:
    """Whisper's code for the language that a track is tagged with."""
    return find_language((track.language or "").partition(",")[0])  # A broadcast track may list several.


def has_format(track: av.AudioStream) -> bool:
    return track.codec_context is not None and track.codec_context.sample_rate > 0


def is_secondary(track: Stream) -> bool:
    """Whether it is a commentary or an audio description, and not the programme's own sound."""
    return bool(
        track.disposition & SECONDARY or SECONDARY_TITLE.search(_title(track)) or track.language in ("qad", "nar")
    )


def is_forced(track: Stream) -> bool:
    """Whether it subtitles only signs and foreign speech."""
    return Disposition.forced in track.disposition or bool(FORCED_TITLE.search(_title(track)))


def _title(track: Stream) -> str:
    return " ".join(track.metadata.get(key, "") for key in ("title", "name", "handler_name"))


def best_track(tracks: Sequence[av.AudioStream], languages: tuple[str, ...]) -> int:
    def preference(index: int) -> tuple[bool, ...]:
        track = tracks[index]
        language = language_of(track)
        return (
            has_format(track),
            not is_secondary(track),
            language in languages,
            bool(languages) and language is None,  # It may be the right one, which a track tagged otherwise is not.
            Disposition.default in track.disposition,
        )

    return max(range(len(tracks)), key=preference)


def picture_of(container: InputContainer) -> av.VideoStream | None:
    """The first video track that is not cover art."""
    return next((video for video in container.streams.video if Disposition.attached_pic not in video.disposition), None)
