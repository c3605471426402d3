"""Warnings about sound that a file should hold and does not."""

SHORTFALL = 0.5  # Seconds by which an intact track may end before its header says.


class Damage:
    def __init__(self, warnings: list[str], start: float) -> None:
        self._warnings, self._start = warnings, start
        self._reported = False

    def lost(self, time: float | None) -> None:
        """Only the first loss is reported, and none before `start`, where a codec is still finding its feet."""
        if not self._reported and (time is None or time >= self._start or not self._start):
            self._reported = True
            where = "" if time is None else f", first at {max(0, time):.1f} s"
            self._warnings.append(f"some audio is damaged or missing{where}")

    def ended(self, time: float, promised: float | None) -> None:
        if promised is not None and time < promised - SHORTFALL:
            self._warnings.append(f"the file is cut short: its audio ends at {time:.1f} s of {promised:.1f} s")
