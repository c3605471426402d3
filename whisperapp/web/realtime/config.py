"""A session's settings, as OpenAI's clients send them and expect them back."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ..refusals import Refusal

CLIENT_COMMITS = "gpt-live-transcribe"  # At OpenAI, choosing this model switches turn detection off.
# Seconds of audio that gather between passes of the model. A longer delay takes fewer passes.
DELAYS = {None: 0.0, "minimal": 0.0, "low": 0.0, "medium": 1.0, "high": 2.0, "xhigh": 4.0}

_SILENCE_MS = {"low": 2000, "medium": 1000, "auto": 1000, "high": 500}
_BETA_FORMATS = {"pcm16": "audio/pcm", "g711_ulaw": "audio/pcmu", "g711_alaw": "audio/pcma"}
_BETA_NAMES = {
    "input_audio_transcription": "transcription",
    "input_audio_noise_reduction": "noise_reduction",
    "turn_detection": "turn_detection",
}

Milliseconds = Annotated[int, Field(ge=0, le=10_000)]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Format(_Strict):
    type: Literal["audio/pcm", "audio/pcmu", "audio/pcma"] = "audio/pcm"
    rate: Annotated[int, Field(ge=8000, le=48_000)] | None = None

    @property
    def sample_rate(self) -> int:
        return self.rate or (24_000 if self.type == "audio/pcm" else 8000)


class Transcription(_Strict):
    model: str | None = None
    language: str | None = None
    languages: list[str] | None = None
    prompt: str | None = None
    keywords: list[str] | None = None
    delay: Literal["minimal", "low", "medium", "high", "xhigh"] | None = None

    def texts(self) -> dict[str, list[str]]:
        """As the fields of an upload."""
        given = {"language": [self.language], "languages[]": self.languages}
        given |= {"prompt": [self.prompt], "keywords[]": self.keywords}
        return {name: texts for name, values in given.items() if (texts := [each for each in values or () if each])}


class TurnDetection(_Strict):
    type: Literal["server_vad", "semantic_vad"] = "server_vad"
    threshold: Annotated[float, Field(ge=0, le=1)] = 0.5
    prefix_padding_ms: Milliseconds = 300
    silence_duration_ms: Milliseconds = 500
    eagerness: Literal["low", "medium", "high", "auto"] = "auto"
    # These concern a model's spoken answers, and a transcription has none.
    create_response: bool | None = None
    interrupt_response: bool | None = None
    idle_timeout_ms: int | None = None

    def in_force(self) -> Self:
        """Turns always end by silence. Semantic detection only sets how much."""
        silence = _SILENCE_MS[self.eagerness] if self.type == "semantic_vad" else self.silence_duration_ms
        return type(self)(
            threshold=self.threshold, prefix_padding_ms=self.prefix_padding_ms, silence_duration_ms=silence
        )


class Input(_Strict):
    format: Format = Format()
    transcription: Transcription | None = Transcription()
    turn_detection: TurnDetection | None = TurnDetection().in_force()
    noise_reduction: dict[str, Any] | None = None


class Audio(_Strict):
    input: Input = Input()


class Config(_Strict):
    type: Literal["transcription"] = "transcription"
    audio: Audio = Audio()
    include: list[Literal["item.input_audio_transcription.logprobs"]] | None = None

    @property
    def transcription(self) -> Transcription:
        return self.audio.input.transcription or Transcription()

    def updated(self, changes: object) -> Config:
        """Whatever an update leaves out stays as it is."""
        try:
            update = Config.model_validate(changes)
        except ValidationError as error:
            problem = error.errors()[0]
            param = ".".join(["session", *map(str, problem["loc"])])[:200]
            raise Refusal(400, f"bad {param}: {problem['msg']}", "invalid_value", param) from None
        new = update.audio.input
        given = {name: getattr(new, name) for name in new.model_fields_set} | {"noise_reduction": None}
        if new.turn_detection and "turn_detection" in given:
            given["turn_detection"] = new.turn_detection.in_force()
        if new.transcription and "transcription" in given:
            named = new.transcription.model_dump(exclude_unset=True)
            replaced = {"language": None, "languages": None} if named.keys() & {"language", "languages"} else {}
            given["transcription"] = self.transcription.model_copy(update=replaced | named)
            if new.transcription.model == CLIENT_COMMITS:
                given.setdefault("turn_detection", None)
        include = update.include if "include" in update.model_fields_set else self.include
        return Config(audio=Audio(input=self.audio.input.model_copy(update=given)), include=include)

    def described(self, is_beta: bool) -> dict[str, Any]:
        """What is in force, which tells a client that there is no noise reduction, for one."""
        format, turns = self.audio.input.format, self.audio.input.turn_detection
        shown: dict[str, Any] = {
            "transcription": self.transcription.model_dump(exclude_none=True),
            "turn_detection": turns and turns.model_dump(exclude_none=True, exclude={"eagerness"}),
            "noise_reduction": None,
        }
        if is_beta:
            format_name = next(name for name, type in _BETA_FORMATS.items() if type == format.type)
            flat = {beta: shown[name] for beta, name in _BETA_NAMES.items()}
            return flat | {"input_audio_format": format_name, "include": self.include}
        shown["format"] = {"type": format.type} | ({"rate": format.sample_rate} if format.type == "audio/pcm" else {})
        return {"type": self.type, "audio": {"input": shown}, "include": self.include}


def from_beta(session: object) -> object:
    """The protocol's first version has the same settings, under other names and with no nesting."""
    if not isinstance(session, dict):
        return session
    rest = {name: value for name, value in session.items() if name != "modalities"}
    settings = {name: rest.pop(beta) for beta, name in _BETA_NAMES.items() if beta in rest}
    if format := rest.pop("input_audio_format", None):
        settings["format"] = {"type": _BETA_FORMATS.get(str(format), format)}
    return {"audio": {"input": settings}} | rest
