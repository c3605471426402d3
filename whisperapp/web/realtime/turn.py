"""One turn's text as it grows, and the events that tell of it. The protocol calls a turn an item."""

import math
import secrets
from dataclasses import dataclass, field
from typing import Any

from ...audio import RATE
from ...transcript import Segment
from ..api.replies import LEAST_LOGPROB, languages_of
from ..refusals import Refusal

Event = dict[str, Any]


def new_id(kind: str) -> str:
    return f"{kind}_{secrets.token_hex(10)}"


@dataclass
class Turn:
    has_logprobs: bool
    id: str = field(default_factory=lambda: new_id("item"))
    segments: list[Segment] = field(default_factory=list)
    samples: int = 0
    failure: Refusal | None = None

    def delta(self, settled: list[Segment]) -> Event:
        text = "".join(segment.text for segment in settled)
        delta = text if self.segments else text.lstrip()
        self.segments += settled
        return self._event("delta", delta=delta, **self._logprobs(settled))

    def item(self) -> dict[str, Any]:
        content = [{"type": "input_audio", "transcript": None}]
        return {"id": self.id, "object": "realtime.item", "type": "message", "role": "user"} | {
            "status": "completed",
            "content": content,
        }

    def result(self) -> Event:
        if self.failure:
            return self._event("failed", **self.failure.body())
        doubts = list(dict.fromkeys(doubt for segment in self.segments for doubt in segment.doubts))
        return self._event(
            "completed",
            transcript="".join(segment.text for segment in self.segments).lstrip(),
            languages=languages_of(self.segments),
            usage={"type": "duration", "seconds": self.samples / RATE},
            **self._logprobs(self.segments),
            **({"doubts": doubts} if doubts else {}),
        )

    def _event(self, kind: str, **values: Any) -> Event:
        kind = f"conversation.item.input_audio_transcription.{kind}"
        return {"type": kind, "item_id": self.id, "content_index": 0, **values}

    def _logprobs(self, segments: list[Segment]) -> dict[str, Any]:
        """Live text settles by words, so each entry is a word."""
        entries = [
            {"token": word.word, "bytes": list(word.word.encode())}
            | {"logprob": math.log(word.probability) if word.probability else LEAST_LOGPROB}
            for segment in segments
            for word in segment.words
        ]
        return {"logprobs": entries} if self.has_logprobs else {}
