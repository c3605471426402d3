"""Draw the speeds in benchmarks.compare's JSON results as an SVG bar chart, with a panel for each table."""

import argparse
import json
from html import escape
from pathlib import Path

from .engines import ENGINES
from .report import Row

WIDTH, MARGIN, NAMES, LONGEST_BAR, LINE = 800, 20, 220, 360, 26
STYLE = (
    "text { font: 13px system-ui, sans-serif; fill: #1f2933; dominant-baseline: central }"
    " .title { font-weight: 600; font-size: 14px } .name { text-anchor: end } .note { fill: #616e7c }"
    " .ours { fill: #1565c0 } .peer { fill: #b0b8c1 }"
)


def draw(panels: list[tuple[str, list[Row]]]) -> str:
    """Each panel has its own scale, since models differ tenfold."""
    shapes, y = [_text("Seconds of audio transcribed per second; longer is faster", MARGIN, LINE, "note")], LINE
    for title, rows in panels:
        y += LINE * 3 // 2
        shapes.append(_text(title, MARGIN, y, "title"))
        fastest = max(row["speed"] for row in rows)
        for row in sorted(rows, key=lambda row: -row["speed"]):
            y += LINE
            shapes += _bar(row, LONGEST_BAR * row["speed"] / fastest, y)
    size = f'width="{WIDTH}" height="{y + LINE}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {y + LINE}" {size}>'
    paper = f'<rect {size} rx="8" fill="#fff"/>'  # Keeps it legible on a dark page.
    return "\n".join([opening, f"<style>{STYLE}</style>", paper, *shapes, "</svg>\n"])


def _bar(row: Row, length: float, y: int) -> list[str]:
    is_peer = ENGINES[row["job"]["engine"]].is_peer
    name = row["engine"] if is_peer else row["engine"].replace("ours", "whisperapp", 1)
    facts = [f"{row['speed']:.1f}", *([] if row["wer"] is None else [f"WER {row['wer']:.1f}%"])]
    facts += [] if is_peer else [f"ratio {row['ratio']:.1f}"]
    kind = "peer" if is_peer else "ours"
    return [
        _text(name, NAMES - 10, y, "name"),
        f'<rect class="{kind}" x="{NAMES}" y="{y - 9}" width="{length:.1f}" height="18" rx="2"/>',
        _text(" · ".join(facts), NAMES + length + 8, y, "note" if is_peer else "value"),
    ]


def _text(text: str, x: float, y: int, kind: str) -> str:
    return f'<text class="{kind}" x="{x:.0f}" y="{y}">{escape(text)}</text>'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="+", type=Path, help="files written by --json")
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--titles", nargs="+", help="one for each panel, in place of the tables' own")
    arguments = parser.parse_args()
    tables = [table for path in arguments.results for table in json.loads(path.read_bytes())]
    titles = arguments.titles or [table["title"] for table in tables]
    if len(titles) != len(tables):
        parser.error(f"--titles needs {len(tables)} titles")
    if not all("speed" in row for table in tables for row in table["rows"]):
        parser.error("results from --accuracy-only have no speeds to draw")
    panels = [(title, table["rows"]) for title, table in zip(titles, tables, strict=True)]
    arguments.output.write_text(draw(panels), encoding="utf-8")


if __name__ == "__main__":
    main()
