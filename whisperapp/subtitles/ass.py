"""Advanced SubStation Alpha, and its forerunner SSA."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate

from ..transcript import Position, Run
from .cues import Cue
from .events import BLANK, BadLine, Event, Times, numbered_lines, restamped
from .highlight import word_spans
from .markup import EMPHASES, PLAIN, cell, color_of, cut, emphasised, placed, point
from .tidy import one_line
from .times import TIME, clock, hundredths, seconds

SIGNATURE = re.compile(rf"{BLANK}*+(?:\[Script Info\]|Dialogue:[^,]*+, *{TIME} *,).*", re.IGNORECASE)
WIDTH, HEIGHT = 1920, 1080

_STYLE_FIELDS = (
    "Name, Fontname, Fontsize, PrimaryColour, SecondaryColour, OutlineColour, BackColour, Bold, Italic, Underline, "
    "StrikeOut, ScaleX, ScaleY, Spacing, Angle, BorderStyle, Outline, Shadow, Alignment, MarginL, MarginR, MarginV, "
    "Encoding"
)
_EVENT_FIELDS = "Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text"
_HEADER = f"""\
[Script Info]
ScriptType: v4.00+
PlayResX: {WIDTH}
PlayResY: {HEIGHT}
ScaledBorderAndShadow: yes

[V4+ Styles]
Format: {_STYLE_FIELDS}
Style: Default,Arial,64,{{spoken}},&H00FFFFFF,&H00000000,&H80000000,0,0,0,0,100,100,0,0,1,3,1,2,60,60,54,1

[Events]
Format: {_EVENT_FIELDS}
"""
_FULL_WIDTH = str.maketrans("{}\\", "｛｝＼")  # ASS has no escapes that players agree on.
_SSA_ANCHORS = {"1": 1, "2": 2, "3": 3, "5": 7, "6": 8, "7": 9, "9": 4, "10": 5, "11": 6}
_UNSHOWN = ("comment", "data", "picture", "sound", "movie", "command")

_KEY = re.compile(rf"{BLANK}*+(\w+) ?:")
_TIME = re.compile(rf"{BLANK}*+({TIME}){BLANK}*")
_TWO_TIMES = re.compile(r"\d:\d\d[.:]\d+ *, *-?\d+:\d\d")
_OVERRIDES = re.compile(r"(\{[^{}]*\})")
_ANIMATION = re.compile(r"\\t\([^()]*+(?:\([^()]*+\)[^()]*+)*+\)")
_LOOK = re.compile(r"\\(?:([ibus])(\d*)(?=[\\} ])|(1?c)(?:&?H?([\dA-Fa-f]+)&?)?(?=[\\} ])|r([^\\}]*))")
_DRAWING = re.compile(r"\\p(\d+)")
_ANCHOR = re.compile(r"\\(an?)(\d\d?)")
_POINT = re.compile(r"\\(?:pos|move)\( *(-?\d+(?:\.\d*)?) *, *(-?\d+(?:\.\d*)?)")


def read(text: str) -> Iterator[Event]:
    style_fields, event_fields = _names(_STYLE_FIELDS), _names(_EVENT_FIELDS)
    looks: dict[str, Run] = {}
    anchors: dict[str, int] = {}
    size = {"playresx": 384.0, "playresy": 288.0}
    is_ssa = bool(re.search(r"\[V4 Styles\]", text, re.IGNORECASE))
    for number, at, line in numbered_lines(text):
        key, value = (head[1].lower(), line[head.end() :]) if (head := _KEY.match(line)) else ("", line)
        if key in size and re.fullmatch(r"[1-9]\d{0,5}", value.strip()):
            size[key] = float(value)
        elif key == "format":
            names = _names(value)
            style_fields, event_fields = (style_fields, names) if "start" in names else (names, event_fields)
        elif key == "style":
            style = dict(zip(style_fields, map(str.strip, value.split(",")), strict=False))
            on = {name: style.get(name, "0") not in ("0", "") for name in EMPHASES.values()}
            looks[name := style.get("name", "")] = Run("", **on)  # type: ignore[arg-type]
            anchors[name] = _anchor(style.get("alignment", ""), is_ssa) or 2
        elif key == "dialogue":
            event, fields = _dialogue(number, at + len(line) - len(value), value, event_fields)
            name, body = fields.get("style", "").strip().lstrip("*"), fields["text"]
            event.runs = list(_runs(body, looks.get(name, PLAIN), looks))
            event.position = position_of("".join(_OVERRIDES.findall(body)), anchors.get(name, 2), *size.values())
            event.speaker = one_line(fields.get("name", fields.get("actor", ""))).strip() or None
            yield event
        elif key not in _UNSHOWN and not line.lstrip().startswith(";") and _TWO_TIMES.search(line):
            raise BadLine(number, "has times but does not begin with Dialogue", line)


def _names(format: str) -> list[str]:
    return [name.strip().lower() for name in format.split(",")]


def _dialogue(number: int, at: int, value: str, names: list[str]) -> tuple[Event, dict[str, str]]:
    values = value.split(",", len(names) - 1)
    fields = dict(zip(names, values, strict=False))
    places = dict(zip(names, accumulate((len(each) + 1 for each in values), initial=at), strict=False))
    start, end = _TIME.fullmatch(fields.get("start", "")), _TIME.fullmatch(fields.get("end", ""))
    if not (start and end):
        raise BadLine(number, "has times that cannot be read", value)
    if "text" not in fields:
        raise BadLine(number, f"has {len(values)} fields, and its text is not among them", value)
    stamps = [
        (places[name] + time.start(1), places[name] + time.end(1)) for name, time in [("start", start), ("end", end)]
    ]
    return Event(number, seconds(start[1]), seconds(end[1]), [], stamps), fields


def _runs(body: str, base: Run, styles: dict[str, Run]) -> Iterator[Run]:
    look, is_drawing = base, False
    for index, part in enumerate(_OVERRIDES.split(body)):
        if index % 2:
            look = overridden(look, part, base, styles)
            is_drawing = bool(scales[-1].strip("0")) if (scales := _DRAWING.findall(part)) else is_drawing
        elif not is_drawing:
            yield replace(look, text=part.replace(r"\N", "\n").replace(r"\n", " ").replace(r"\h", "\xa0"))


def overridden(look: Run, tags: str, base: Run, styles: dict[str, Run]) -> Run:
    """The look after one pair of braces. A tag without a value goes back to the style's."""
    for letter, value, is_color, color, style in _LOOK.findall(_ANIMATION.sub("", tags)):
        if letter:  # Bold may be a weight, of which 400 is normal.
            on = value == "1" or (len(value) == 3 and value >= "600") if value else getattr(base, EMPHASES[letter])
            look = emphasised(look, letter, on)
        elif is_color:
            look = replace(look, color=color_of(_swapped(color.zfill(6)[-6:])) if color else None)
        else:
            look = styles.get(style.strip(), base)
    return look


def position_of(tags: str, anchor: int = 2, width: float = 384, height: float = 288) -> Position | None:
    if given := _ANCHOR.search(tags):
        anchor = _anchor(given[2], is_ssa=given[1] == "a") or anchor
    x, y = (float(at[1]) / width, float(at[2]) / height) if (at := _POINT.search(tags)) else (None, None)
    return placed(*cell(Position(anchor)), x, y)


def _anchor(value: str, is_ssa: bool) -> int | None:
    return _SSA_ANCHORS.get(value) if is_ssa else int(value) if re.fullmatch("[1-9]", value) else None


def _swapped(digits: str) -> str:
    """ASS puts blue first and red last."""
    return digits[4:] + digits[2:4] + digits[:2]


def stamp(time: float) -> str:
    return clock(hundredths(time) / 100).removeprefix("0")[:-1]


def retimed(text: str, moves: list[tuple[Event, Times]]) -> str:
    return restamped(text, moves, lambda time, _: stamp(time))


def write(cues: list[Cue], highlight: bool) -> Iterator[str]:
    yield _HEADER.format(spoken="&H0000E5FF" if highlight else "&H00FFFFFF")
    for cue in cues:
        name = one_line(cue.speaker or "").replace(",", "，")
        text = _placing(cue.position) + ("".join(_karaoke(cue)) if highlight else _spelt(cue.styled))
        yield f"Dialogue: 0,{stamp(cue.start)},{stamp(cue.end)},Default,{name},0,0,0,,{text}\n"


def _placing(position: Position | None) -> str:
    if not position:
        return ""
    x, y = point(position)
    exact = "" if position.x is None and position.y is None else rf"\pos({round(x * WIDTH)},{round(y * HEIGHT)})"
    return rf"{{\an{position.anchor}{exact}}}"


def _karaoke(cue: Cue) -> Iterator[str]:
    spans = word_spans(cue)
    yield _spelt(cut(cue.styled, 0, spans[0][2]))
    for start, end, begin, stop in spans:
        yield rf"{{\k{hundredths(end) - hundredths(start)}}}{_spelt(cut(cue.styled, begin, stop))}"


def _spelt(runs: list[Run]) -> str:
    parts, before = [], PLAIN
    for run in [*runs, PLAIN]:
        changed = (letter for letter, name in EMPHASES.items() if getattr(run, name) != getattr(before, name))
        tags = "".join(rf"\{letter}{getattr(run, EMPHASES[letter]):d}" for letter in changed)
        if run.color != before.color:
            tags += rf"\c&H{_swapped(run.color[1:]).upper()}&" if run.color else r"\c"
        parts += [f"{{{tags}}}" if tags else "", run.text.translate(_FULL_WIDTH).replace("\n", r"\N")]
        before = run
    return "".join(parts)
