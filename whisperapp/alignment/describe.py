"""Say in a line what re-timing did."""

from ..transcript import Segment


def describe(cues: list[Segment], synced: list[Segment]) -> str:
    pairs = list(zip(cues, synced, strict=True))
    if all(abs(new.start - old.start) < 0.001 and abs(new.end - old.end) < 0.001 for old, new in pairs):
        return "already in sync"
    moves = [new.start - old.start for old, new in pairs if not new.doubtful] or [0.0]
    least, most = min(moves), max(moves)
    return f"moved by {most:+.2f} s" if most - least < 0.01 else f"moved by {least:+.2f} s to {most:+.2f} s"
