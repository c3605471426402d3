"""Warnings about sound that a file should hold and does not, or holds in the wrong place."""

SHORTFALL = 0.5  # Seconds by which an intact track may end before or after its header says.
LOST, CUT_SHORT = "some audio is damaged or missing", "the file is cut short"


def is_loss(warning: str) -> bool:
    """Whether a warning says that sound is missing."""
    return warning.startswith((LOST, CUT_SHORT))


class Damage:
    """Only the first fault of each kind is reported."""

    def __init__(self, warnings: list[str]) -> None:
        self.start = 0.0  # Nothing is reported before it, where the codec is only being primed.
        self._warnings = warnings
        self._loss: tuple[float | None, str] | None = None
        self._overlapped = False

    def lost(self, time: float | None) -> None:
        if not self._loss and (time is None or time >= self.start or not self.start):
            where = "" if time is None else f", first at {max(0, time):.1f} s"
            self._loss = time, LOST + where
            self._warnings.append(self._loss[1])

    def overlapped(self, time: float, seconds: float) -> None:
        if not self._overlapped and time >= self.start:
            self._overlapped = True
            self._warnings.append(
                f"timestamps overlap by {seconds:.2f} s at {time:.1f} s: all sound is kept, "
                "and times are late by up to that much until later pauses have been shortened"
            )

    def ended(self, time: float, promised: float | None, is_truncated: bool) -> None:
        """`is_truncated` is whether the file ends inside a packet."""
        early = promised is not None and time < promised - SHORTFALL
        if early or is_truncated:
            if self._loss and (self._loss[0] or 0) > max(0, time - SHORTFALL):  # That was the cut itself.
                self._warnings.remove(self._loss[1])
            of = f" of {promised:.1f} s" if early else ""
            self._warnings.append(f"{CUT_SHORT}: its audio ends at {time:.1f} s{of}")

    def overran(self, time: float, stated: float) -> None:
        if time > stated + SHORTFALL:
            self._warnings.append(
                f"the header states {stated:.1f} s of audio, but there are {time:.1f} s: all was read"
            )
