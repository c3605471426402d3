"""One script for all of a recording's Chinese. Whisper chooses between the two anew in every window."""

from ..text.chinese import Script, converted, script_of
from ..text.tokenizer import Tokenizer
from ..transcript import Segment
from ..windows.window import Window
from .rewriting import respelled


class ChineseScript:
    is_slow = False

    def __init__(self, script: Script | None, tokenizer: Tokenizer) -> None:
        """Without a script, that of the first text that shows one is kept."""
        self._script, self._tokenizer = script, tokenizer

    def feed(self, window: Window, segments: list[Segment]) -> list[Segment]:
        if not segments or segments[0].language not in ("zh", "yue"):
            return segments
        script = self._script = self._script or script_of("".join(segment.text for segment in segments))
        return [respelled(each, converted(each.text, script), self._tokenizer) if script else each for each in segments]

    def finish(self, segments: list[Segment]) -> list[Segment]:
        return segments
