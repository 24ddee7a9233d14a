"""Turns timings into Markdown."""

import os
import platform
import re
from dataclasses import dataclass
from pathlib import Path

from harness import Timing


@dataclass(frozen=True)
class Line:
    """A line of a table. `met` is None where there is no target."""

    work: str
    ours: str
    peer: str = ""
    theirs: str = ""
    ratio: str = ""
    target: str = ""
    met: bool | None = None


def figure(number: float) -> str:
    """Three significant digits, without an exponent."""
    rounded = float(f"{number:.3g}")
    return f"{rounded:,.0f}" if abs(rounded) >= 100 else f"{rounded:g}"


def duration(timing: Timing) -> str:
    return f"{figure(timing.seconds)} s" if timing.seconds >= 1 else f"{figure(timing.seconds * 1000)} ms"


def rate(timing: Timing) -> str:
    return f"{figure(timing.rate)} rows/s"


def faster(work: str, ours: Timing, peer: str, theirs: Timing, at_least: float | None = None) -> Line:
    """Compares rates, so the peer may have had fewer rows."""
    ratio = ours.rate / theirs.rate
    peer += f", {theirs.rows:,} rows" if theirs.rows != ours.rows else ""
    target, met = (f"≥ {at_least:g}x", ratio >= at_least) if at_least else ("", None)
    return Line(f"{work}, {ours.rows:,} rows", rate(ours), peer, rate(theirs), f"{figure(ratio)}x", target, met)


def sooner(work: str, ours: Timing, peer: str, theirs: Timing, at_least: float | None = None) -> Line:
    """Compares times, where we should take less."""
    ratio = theirs.seconds / ours.seconds
    target, met = (f"≥ {at_least:g}x", ratio >= at_least) if at_least else ("", None)
    return Line(work, duration(ours), peer, duration(theirs), f"{figure(ratio)}x", target, met)


def longer(work: str, ours: Timing, peer: str, theirs: Timing, at_most: float | None = None) -> Line:
    """Compares times, where we may take more."""
    ratio = ours.seconds / theirs.seconds
    target, met = (f"≤ {at_most:g}x", ratio <= at_most) if at_most else ("", None)
    return Line(work, duration(ours), peer, duration(theirs), f"{figure(ratio)}x the time", target, met)


def peak_memory(timing: Timing) -> str:
    return f"{figure(timing.peak_bytes / 1e6)} MB"


def memory_growth(work: str, large: Timing, small_work: str, small: Timing, at_most: float) -> Line:
    growth = large.peak_bytes / small.peak_bytes
    ratio, target = f"{figure(growth)}x", f"≤ {at_most:g}x"
    return Line(work, peak_memory(large), small_work, peak_memory(small), ratio, target, growth <= at_most)


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}"


def section(title: str, lines: list[Line], caption: str, *, with_targets: bool) -> str:
    """The targets are our own goals, so the manual leaves them out."""
    table = [["Work", "scorebox", "Beside", "Its figure", "Ratio", "Target"]]
    for line in lines:
        verdict = {True: ": met", False: ": **MISSED**", None: ""}[line.met]
        table.append([line.work, line.ours, line.peer, line.theirs, line.ratio, line.target + verdict])
    columns = 6 if with_targets else 5
    heading, *body = (f"| {' | '.join(cells[:columns])} |" for cells in table)
    alignment = "|".join(["", *["---", "--:", "---", "--:", "--:", "---"][:columns], ""])
    return "\n".join([f"### {title}", "", heading, alignment, *body, "", caption, ""])


def replace(page: Path, group: str, text: str) -> None:
    """Puts `text` between the group's markers."""
    opening, closing = f"<!-- {group} -->\n", f"<!-- /{group} -->"
    before, rest = page.read_text(encoding="utf-8").split(opening)
    page.write_text(before + opening + text + rest[rest.index(closing) :], encoding="utf-8")
