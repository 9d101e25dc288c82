"""One row of the table of targets."""

from dataclasses import dataclass

HEADER = "| Work | Beside | Peer, s | dxlab, s | Ratio | Target | Notes |\n" + "| --- " * 7 + "|"


@dataclass(frozen=True)
class Comparison:
    work: str
    peer: str
    theirs: float
    ours: float
    faster: float = 0  # the target, as one of these two
    within: float = 0
    note: str = ""
    is_as_accurate: bool = True

    def __str__(self):
        ratio = self.ours / self.theirs
        shown = f"{ratio:.2f}× the time" if self.within else f"{1 / ratio:.1f}× as fast"
        is_met = self.is_as_accurate and ratio <= (self.within or 1 / (self.faster or 1))
        target = (
            f"{self.within or self.faster:g}×, {'met' if is_met else '**missed**'}"
            if self.within or self.faster
            else ""
        )
        return f"| {self.work} | {self.peer} | {self.theirs:.3g} | {self.ours:.3g} | {shown} | {target} | {self.note} |"
