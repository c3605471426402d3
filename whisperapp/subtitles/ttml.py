"""Read TTML, with its profiles DFXP, IMSC, EBU-TT and SMPTE-TT."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ..transcript import Position, Run
from .events import BadLine, Event, Times
from .markup import INSETS, color_of, placed
from .tidy import one_line
from .times import clock

SIGNATURE = re.compile(r"\s*+(?:<[?!][^<]*+)*+<(?:\w+:)?tt(?:[\s>].*)?")

Element = Any  # lxml's; it is imported only to read.
Styling = dict[str, str]

_PROLOG = re.compile(r"(?:\s|<\?.*?\?>|<!--.*?-->)*+", re.DOTALL)
_OFFSET = re.compile(r"(-?\d+(?:\.\d+)?)(h|ms|m|s|f|t|)")
_CLOCK = re.compile(r"(-?)(?:(\d+):)?(\d\d?):(\d\d?)(?:([.,]\d+)|[:;](\d+)(?:\.\d+)?)?")
_LENGTHS = re.compile(r"\s*(\d+(?:\.\d+)?)(%|px|c)\s+(\d+(?:\.\d+)?)(?:%|px|c)\s*")
_TIMING = ("begin", "end", "dur", "timeContainer")
_ROWS = ("before", "center", "after")


def read(text: str) -> list[Event]:
    return [event for event, _ in _Document(text).events()]


def language_of(text: str) -> str | None:
    return _attributes(_Document(text).root).get("lang")


def retimed(text: str, times: list[Times]) -> str:
    """Each paragraph gets its times on the document's clock, so whatever holds it needs none."""
    from lxml import etree

    document = _Document(text)
    for (_, paragraph), (start, end) in zip(list(document.events()), times, strict=True):
        inner = [] if "begin" in paragraph.attrib else paragraph.iterdescendants("{*}span")
        for element in (*paragraph.iterancestors(), *inner):
            for name in _TIMING:
                element.attrib.pop(name, None)
        paragraph.attrib.pop("dur", None)
        paragraph.attrib.update({"begin": clock(max(start, 0)), "end": clock(max(end, 0))})
    for name in list(document.root.attrib):
        if _local(name) == "timeBase":
            document.root.set(name, "media")
        elif _local(name) in ("dropMode", "markerMode"):
            del document.root.attrib[name]
    prolog = re.sub(r"""(?<=encoding=["'])[\w-]+""", "UTF-8", _PROLOG.match(text)[0], count=1)  # type: ignore[index]
    return f"{prolog.lstrip()}{etree.tostring(document.root, encoding='unicode')}\n"


def _local(name: Any) -> str:
    """Without its namespace, of which each generation of the format has its own."""
    return name.rpartition("}")[2] if isinstance(name, str) else ""


def _attributes(element: Element) -> Styling:
    return {_local(name): value for name, value in element.attrib.items()}


class _Document:
    def __init__(self, text: str) -> None:
        from lxml import etree

        parser = etree.XMLParser(encoding="utf-8", resolve_entities=False, no_network=True, collect_ids=False)
        text = re.sub(r"\A(\s*+)<\?xml[^>]*>", r"\1", text)  # It has been decoded, and blank lines may come first.
        try:
            self.root = etree.fromstring(text.encode(errors="replace"), parser)
        except etree.XMLSyntaxError as error:
            raise BadLine(error.lineno, "is not valid XML", error.msg.partition(", line")[0]) from None
        for entity in self.root.iter(etree.Entity):
            raise BadLine(entity.sourceline, "uses an entity of the file's own", entity.text)
        self.settings = _attributes(self.root)
        self.named = {_attributes(each).get("id"): each for each in self.root.iter("{*}style", "{*}region", "{*}agent")}
        self.styles: dict[str, Styling] = {}
        try:
            above, below = map(float, self.settings.get("frameRateMultiplier", "1 1").split())
            self.nominal_rate = float(self.settings.get("frameRate", 30))
            self.frame = below / above / self.nominal_rate
            ticks = self.settings.get("tickRate")
            self.tick = 1 / float(ticks) if ticks else self.frame if "frameRate" in self.settings else 1.0
        except ValueError, ZeroDivisionError:
            raise BadLine(self.root.sourceline, "has a frame rate or tick rate that cannot be read") from None

    def events(self) -> Iterator[tuple[Event, Element]]:
        for body in self.root.iterchildren("{*}body"):
            yield from self._within(body, self._interval(body, 0.0, math.inf), self._styling(body))

    def _within(self, parent: Element, interval: Times, inherited: Styling) -> Iterator[tuple[Event, Element]]:
        origin, limit = interval
        for child in parent.iterchildren("{*}div", "{*}p"):
            own, styling = self._interval(child, origin, limit), inherited | self._styling(child)
            is_div = _local(child.tag) == "div"
            found = list(self._within(child, own, styling)) if is_div else [(self._event(child, own, styling), child)]
            yield from found
            if parent.get("timeContainer") == "seq":
                origin = own[1] if own[1] < limit else max([own[0], *(event.end for event, _ in found)])

    def _event(self, paragraph: Element, interval: Times, styling: Styling) -> Event:
        start, end = interval
        timed = (span for span in paragraph.iterchildren("{*}span") if span.get("begin"))
        if (spans := [self._interval(span, start, end) for span in timed]) and "begin" not in paragraph.attrib:
            start = min(begin for begin, _ in spans)
        if spans and not {"end", "dur"} & set(paragraph.attrib):
            end = max(stop for _, stop in spans)
        region = self._style(styling.get("region", ""))
        runs = list(self._runs(paragraph, region | styling))
        if end == math.inf and any(run.text.strip() for run in runs):
            raise BadLine(paragraph.sourceline, "has a cue with no end", "".join(run.text for run in runs))
        event = Event(paragraph.sourceline, round(start, 3), round(start if end == math.inf else end, 3), runs)
        agent = self.named.get(styling.get("agent"))
        speaker = None if agent is None else one_line(agent.findtext("{*}name") or "").strip() or None
        return replace(event, speaker=speaker, position=self._position(region | styling))

    def _interval(self, element: Element, origin: float, limit: float) -> Times:
        begin, end, length = (self._time(element, name) for name in ("begin", "end", "dur"))
        start = origin + (begin or 0)
        return start, min(limit, limit if end is None else origin + end, limit if length is None else start + length)

    def _time(self, element: Element, name: str) -> float | None:
        if (value := element.get(name)) is None:
            return None
        if offset := _OFFSET.fullmatch(value.strip()):
            units = {"h": 3600, "m": 60, "ms": 0.001, "f": self.frame, "t": self.tick}
            return float(offset[1]) * units.get(offset[2], 1)
        if not (time := _CLOCK.fullmatch(value.strip())):
            raise BadLine(element.sourceline, "has a time that cannot be read", f'{name}="{value}"')
        minutes, frames = float(time[2] or 0) * 60 + int(time[3]), float(time[6] or 0)
        whole = minutes * 60 + int(time[4]) + float((time[5] or "0").replace(",", "."))
        if len(time[6] or "") == 3 and self.nominal_rate < 100:  # Milliseconds, after a colon.
            whole, frames = whole + frames / 1000, 0
        if self.settings.get("timeBase") == "smpte":  # A time code, which counts frames and may skip some numbers.
            skipped = 2 * (minutes - minutes // 10) if self.settings.get("dropMode") == "dropNTSC" else 0
            whole, frames = 0, whole * self.nominal_rate + frames - skipped
        return (whole + frames * self.frame) * (-1 if time[1] else 1)

    def _style(self, name: str) -> Styling:
        if name not in self.styles and name in self.named:
            self.styles[name] = {}  # Styles may name each other in a circle.
            self.styles[name] = self._styling(self.named[name])
        return self.styles.get(name, {})

    def _styling(self, element: Element) -> Styling:
        named = [self._style(name) for name in element.get("style", "").split()]
        parts = [*named, *map(self._styling, element.iterchildren("{*}style")), _attributes(element)]
        return {name: value for part in parts for name, value in part.items()}

    def _runs(self, element: Element, styling: Styling) -> Iterator[Run]:
        decorations = styling.get("textDecoration", "").split()
        look = Run(
            "",
            italic=styling.get("fontStyle") in ("italic", "oblique"),
            bold=styling.get("fontWeight") == "bold",
            underline="underline" in decorations,
            strikeout="lineThrough" in decorations,
            color=color_of(styling.get("color", "")),
        )
        keeps_lines = styling.get("space", self.settings.get("space")) == "preserve"

        def run(text: str | None) -> Run:
            return replace(look, text=(text or "").replace("\n", "\n" if keeps_lines else " "))

        yield run(element.text)
        for child in element:
            if _local(child.tag) == "br":
                yield Run("\n")
            elif _local(child.tag) not in ("", "metadata", "set", "animate", "image", "audio"):
                inner = styling | self._styling(child)
                if inner.get("ruby") not in ("text", "textContainer", "delimiter"):  # It would double the text.
                    yield from self._runs(child, inner)
            yield run(child.tail)

    def _position(self, styling: Styling) -> Position | None:
        column = {"left": 0, "start": 0, "right": 2, "end": 2}.get(styling.get("textAlign", ""), 1)
        origin, extent = self._shares(styling.get("origin")), self._shares(styling.get("extent"))
        row = _ROWS.index(align) if (align := styling.get("displayAlign")) in _ROWS else 0 if origin else 2
        if not (origin and extent):
            return placed(column, row, None, origin[1] if origin and not row else None)
        x, y = origin[0] + extent[0] * column / 2, origin[1] + extent[1] * row / 2
        return placed(column, row, *(None if abs(at - INSETS[i]) < 0.005 else at for at, i in [(x, column), (y, row)]))

    def _shares(self, lengths: str | None) -> tuple[float, float] | None:
        """Two lengths as shares of the picture."""
        if not (given := _LENGTHS.fullmatch(lengths or "")):
            return None
        whole = {"%": "100 100", "px": self.settings.get("extent"), "c": self.settings.get("cellResolution", "32 15")}
        size = [float(each) for each in re.findall(r"\d+(?:\.\d+)?", whole[given[2]] or "")]
        return (float(given[1]) / size[0], float(given[3]) / size[1]) if len(size) == 2 and all(size) else None
