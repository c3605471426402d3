"""Italics, colours and positions, apart from how any one format spells them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import groupby

from ..transcript import Position, Run

PLAIN = Run("")  # A run without text is a look, which text can be given.
EMPHASES = {"i": "italic", "b": "bold", "u": "underline", "s": "strikeout"}  # Every format uses these letters.
COLORS = {  # WebVTT's classes, whose names SRT and TTML share.
    "white": "#ffffff",
    "lime": "#00ff00",
    "cyan": "#00ffff",
    "red": "#ff0000",
    "yellow": "#ffff00",
    "magenta": "#ff00ff",
    "blue": "#0000ff",
    "black": "#000000",
}
_OTHER_COLORS = {"green": "#008000", "aqua": "#00ffff", "fuchsia": "#ff00ff", "gray": "#808080", "orange": "#ffa500"}
INSETS = (0.1, 0.5, 0.9)  # Where text stands across or down the picture when only its anchor is known.


def color_of(value: str) -> str | None:
    """White, which subtitles are anyway, and colours that are not understood give None."""
    value = value.strip().lower()
    digits = (COLORS.get(value) or _OTHER_COLORS.get(value) or value).removeprefix("#")
    digits = "".join(digit * 2 for digit in digits) if len(digits) == 3 else digits[:6]
    return f"#{digits}" if len(digits) == 6 and not digits.strip("0123456789abcdef") and digits != "ffffff" else None


def emphasised(look: Run, letter: str, on: bool) -> Run:
    return replace(look, **{EMPHASES[letter]: on})  # type: ignore[arg-type]


def looks_of(runs: Iterable[Run]) -> list[Run]:
    """The look of each character but white space, which shaping adds and removes."""
    return [look for run in runs for look in [replace(run, text="")] * len("".join(run.text.split()))]


def with_looks(text: str, looks: list[Run]) -> list[Run]:
    """The reverse of `looks_of`. Plain text has no runs."""
    if all(look == PLAIN for look in looks):
        return []
    padded, each, done = [PLAIN, *looks, PLAIN], [], 0
    for character in text:
        if character.isspace():
            each.append(_shared(padded[done], padded[done + 1]))
        else:
            each.append(padded[done := done + 1])
    groups = groupby(zip(each, text, strict=True), lambda pair: pair[0])
    return [replace(look, text="".join(character for _, character in group)) for look, group in groups]


def _shared(before: Run, after: Run) -> Run:
    if before == after:
        return before
    same = {name: value for name, value in vars(before).items() if getattr(after, name) == value}
    return Run(**same)


def restyled(text: str, runs: list[Run]) -> list[Run]:
    """Runs for `text` from those of an earlier wording. What was added looks like what it replaces or follows."""
    if not runs or not (looks := looks_of(runs)):
        return []
    old, new = "".join("".join(run.text for run in runs).split()), "".join(text.split())
    if old != new:
        from rapidfuzz.distance import Levenshtein

        looks = [
            looks[max(min(begin + offset, stop - 1), 0)]
            for _, begin, stop, since, until in Levenshtein.opcodes(old, new).as_list()
            for offset in range(until - since)
        ]
    return with_looks(text, looks)


def cut(runs: list[Run], begin: int, stop: int) -> list[Run]:
    """The runs of `text[begin:stop]`."""
    parts, at = [], 0
    for run in runs:
        if text := run.text[max(begin - at, 0) : max(stop - at, 0)]:
            parts.append(replace(run, text=text))
        at += len(run.text)
    return parts


def tagged(runs: list[Run], tags_of: Callable[[Run], list[tuple[str, str]]], escape: Callable[[str], str]) -> str:
    """Escaped text inside nested tags. `tags_of` gives each tag's opening and closing."""

    def parts() -> Iterator[str]:
        opened: list[tuple[str, str]] = []
        for run in [*runs, PLAIN]:
            wanted = tags_of(run)
            while not set(opened) <= set(wanted):
                yield opened.pop()[1]
            for tag in wanted:
                if tag not in opened:
                    opened.append(tag)
                    yield tag[0]
            yield escape(run.text)

    return "".join(parts())


def letter_tags(run: Run, letters: str) -> list[tuple[str, str]]:
    return [(f"<{letter}>", f"</{letter}>") for letter in letters if getattr(run, EMPHASES[letter])]


def placed(column: int, row: int, x: float | None = None, y: float | None = None) -> Position | None:
    """Columns count from the left and rows from the top, from 0 to 2. The usual place is None."""
    x, y = (None if share is None else round(min(max(share, 0), 1), 4) for share in (x, y))
    position = Position(7 - 3 * row + column, x, y)
    return None if position == Position() else position


def cell(position: Position) -> tuple[int, int]:
    """The anchor's column and row."""
    return (position.anchor - 1) % 3, 2 - (position.anchor - 1) // 3


def point(position: Position) -> tuple[float, float]:
    column, row = cell(position)
    return INSETS[column] if position.x is None else position.x, INSETS[row] if position.y is None else position.y


def nearest(position: Position) -> Position | None:
    """The ninth of the picture that it lies in, for a format that holds no more."""
    x, y = point(position)
    return placed(min(int(x * 3), 2), min(int(y * 3), 2))
