"""Turns measurements into the rows of a Markdown table."""

import math

from harness import LEVEL, Job, Measured, Peer

HEADER = (
    "| Job | cutflow | Ten times the size | Two cores | Peer | Its time | As fast | At a tenth | Target |\n"
    "|---|---|---|---|---|---|---|---|---|"
)
TWO_CORES = 1.8


def rounded(value: float) -> str:
    return f"{float(f'{value:.2g}'):,g}"


def duration(seconds: float) -> str:
    return f"{rounded(seconds * 1e3)} ms" if seconds < 0.0995 else f"{rounded(seconds)} s"


def ratio(value: float, least: float = 0.0) -> str:
    # Rounded down near the targets, so that a miss never reads as the target itself.
    text = f"{math.floor(100 * value) / 100:.2f}x" if 0.1 <= value < 2.5 else f"{rounded(value)}x"
    return f"**{text}**" if value < least else text


def verdict(target: str, met: bool) -> str:
    return f"{target}: met" if met else f"**{target}: missed**"


def targets(job: Job, large: Measured, peer: Peer | None, theirs: float) -> str:
    ours, found = large.ours.seconds, []
    if job.limit:
        found.append(verdict(f"under {duration(job.limit)}", ours < job.limit))
    if peer and (times := peer.target or job.target):
        found.append(verdict(f"{times:.2g}x" if times < 1 else f"{times:g}x", theirs / ours >= times))
    elif peer and large.is_table_work:
        found.append(verdict(f"{LEVEL:g}x", theirs / ours >= LEVEL))
    return "; ".join(found)


def rows(job: Job, large: Measured, small: Measured | None) -> list[str]:
    """One row for each peer, or one with no peer."""
    ours = large.ours
    first = [
        f"{job.name}, {job.size[0]:,} {job.size[1]}" if job.size else job.name,
        f"{duration(ours.seconds)}, {ours.megabytes:,.0f} MB",
        f"{ours.seconds / small.ours.seconds:.1f}x, {ours.megabytes / small.ours.megabytes:.1f}x" if small else "",
        ratio(large.one_core / ours.seconds, TWO_CORES) if large.one_core else "",
    ]
    at_a_tenth = (
        {peer.name: ratio(timing.seconds / small.ours.seconds, 1) for peer, timing in small.peers} if small else {}
    )
    rest = [
        [
            peer.name,
            f"{duration(timing.seconds)}, {timing.megabytes:,.0f} MB",
            ratio(timing.seconds / ours.seconds, 1),
            at_a_tenth.get(peer.name, ""),
            targets(job, large, peer, timing.seconds),
        ]
        for peer, timing in large.peers
    ] or [["", "", "", "", targets(job, large, None, 0)]]
    return ["| " + " | ".join((first if row == 0 else [""] * 4) + cells) + " |" for row, cells in enumerate(rest)]
