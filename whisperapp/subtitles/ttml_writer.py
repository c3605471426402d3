"""Write TTML that keeps to the IMSC text profile's vocabulary."""

import html
from collections.abc import Iterator

from ..transcript import Position, Run
from .cues import Cue
from .highlight import word_spans
from .markup import INSETS, cell, cut, point
from .tidy import one_line
from .times import clock

_COLUMNS, _ROWS = ("left", "center", "right"), ("before", "center", "after")


def write(cues: list[Cue], highlight: bool) -> Iterator[str]:
    regions = {place: f"r{n}" for n, place in enumerate(dict.fromkeys([None, *(cue.position for cue in cues)]), 1)}
    agents = {name: f"a{n}" for n, name in enumerate(dict.fromkeys(cue.speaker for cue in cues if cue.speaker), 1)}
    language = cues[0].language if cues else None
    yield (
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        '<tt xmlns="http://www.w3.org/ns/ttml" xmlns:tts="http://www.w3.org/ns/ttml#styling" '
        f'xmlns:ttm="http://www.w3.org/ns/ttml#metadata" xml:lang="{_escape(language)}">\n  <head>\n    <metadata>\n'
    )
    for name, id in agents.items():
        yield f'      <ttm:agent xml:id="{id}" type="person">'
        yield f'<ttm:name type="full">{_escape(name)}</ttm:name></ttm:agent>\n'
    yield "    </metadata>\n    <layout>\n"
    for position, id in regions.items():
        yield f'      <region xml:id="{id}" {_region(position or Position())}/>\n'
    yield "    </layout>\n  </head>\n  <body>\n    <div>\n"
    for cue in cues:
        more = f' region="{regions[cue.position]}"'
        more += f' ttm:agent="{agents[cue.speaker]}"' if cue.speaker else ""
        more += f' xml:lang="{_escape(cue.language)}"' if cue.language != language else ""
        text = "".join(_highlighted(cue)) if highlight else _spelt(cue.styled)
        yield f'      <p begin="{clock(cue.start)}" end="{clock(cue.end)}"{more}>{text}</p>\n'
    yield "    </div>\n  </body>\n</tt>\n"


def _region(position: Position) -> str:
    """A box inside the picture that has its anchor at this point."""

    def side(at: float, share: float) -> tuple[float, float]:
        length = min(at / share if share else 1, (1 - at) / (1 - share) if share < 1 else 1, INSETS[2] - INSETS[0])
        return round((at - length * share) * 100, 2), round(length * 100, 2)

    (column, row), (x, y) = cell(position), point(position)
    (left, width), (top, height) = side(x, column / 2), side(y, row / 2)
    box = f'tts:origin="{left:g}% {top:g}%" tts:extent="{width:g}% {height:g}%"'
    return f'{box} tts:textAlign="{_COLUMNS[column]}" tts:displayAlign="{_ROWS[row]}"'


def _highlighted(cue: Cue) -> Iterator[str]:
    spans = word_spans(cue)
    yield _spelt(cut(cue.styled, 0, spans[0][2]))
    for start, end, begin, stop in spans:
        times = f'begin="{clock(start - cue.start)}" end="{clock(end - cue.start)}"'
        yield f'<span><set {times} tts:color="yellow"/>{_spelt(cut(cue.styled, begin, stop))}</span>'


def _spelt(runs: list[Run]) -> str:
    parts = []
    for run in runs:
        text = "<br/>".join(map(_escape, run.text.split("\n")))
        lines = " ".join(["underline"] * run.underline + ["lineThrough"] * run.strikeout)
        look = {"fontStyle": "italic" * run.italic, "fontWeight": "bold" * run.bold, "textDecoration": lines}
        styling = "".join(f' tts:{name}="{value}"' for name, value in (look | {"color": run.color}).items() if value)
        parts.append(f"<span{styling}>{text}</span>" if styling else text)
    return "".join(parts)


def _escape(text: str | None) -> str:
    return html.escape(one_line(text or ""), quote=False).replace('"', "&quot;")
