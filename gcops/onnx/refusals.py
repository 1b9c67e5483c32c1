"""The message for a model that gcops can't run."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

MAX_LINES = 6  # that describe a node; the other operators are only counted


class Refusal(NamedTuple):
    operator: str
    node: str
    facts: str
    reason: str


def summary(refusals: Sequence[Refusal]) -> str:
    """One line for each operator and reason, which describes the first such node."""
    groups: dict[tuple[str, str], list[Refusal]] = {}
    for refusal in refusals:
        groups.setdefault((refusal.operator, refusal.reason), []).append(refusal)
    ordered = list(groups.values())
    lines = [_line(group) for group in ordered[:MAX_LINES]]
    if rest := Counter(x.operator for group in ordered[MAX_LINES:] for x in group):
        lines.append("and " + ", ".join(f"{name} ({count})" for name, count in rest.items()))
    return "\n  ".join(["gcops can't run these:", *lines])


def _line(group: Sequence[Refusal]) -> str:
    first, *others = group
    facts = f" ({first.facts})" if first.facts else ""
    more = f" and {len(others):,} more" if others else ""
    return f"{first.node}{facts}{more}: {first.reason}"
