"""Turns the records that instrumented shaders write (sanitizer/reports.glsl) into text."""

import struct
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gcops.sanitizer import printf
from gcops.sanitizer.sites import Kind, Print, Site, Sites
from gcops.spirv.shader import symbols

TOO_LARGE = (
    "races in part of a dispatch that is too large, or has too many barriers, for its shadow memory"
)
MAX_FINDINGS = 8  # in one error

# After these faults, invocations are out of step, and the other findings mean nothing.
_HIDES = {
    Kind.ENDLESS_LOOP: set(Kind) - {Kind.ENDLESS_LOOP},
    Kind.DIVERGENT_BARRIER: {Kind.RACE, Kind.UNINITIALIZED},
}


class Sanitized(NamedTuple):
    """What a record's tag stands for."""

    kernel: str
    sites: Sites
    workgroup: tuple[int, ...]


class Report(NamedTuple):
    findings: list[str]
    unchecked: list[tuple[str, str]]  # a kernel, and what was not checked in it
    printed: list[str]


class _Record(NamedTuple):
    source: Sanitized
    site: Site | Print | None
    group: int
    thread: int
    groups: tuple[int, int]  # along x and y
    data: bytes

    def invocation(self, group: int, thread: int) -> str:
        local = _coordinates(thread, self.source.workgroup)
        return f"invocation {local} of workgroup {_coordinates(group, self.groups)}"


def read_report(memory: bytes, sources: Mapping[int, Sanitized]) -> Report:
    layout = symbols("sanitizer/reports")
    findings, _ = _records(
        memory, sources, "FINDING_WORDS", layout["FIRST_FINDING"], layout["FIRST_PRINTED"]
    )
    prints, overflowed = _records(
        memory, sources, "PRINTED_WORDS", layout["FIRST_PRINTED"], layout["REPORT_WORDS"]
    )
    printed = [printf.formatted(x.site, x.data) for x in prints if isinstance(x.site, Print)]
    if overflowed:
        printed.append(f"gcops: debugPrintfEXT had no room for more than {len(printed):,} lines")
    unchecked = [(x.source.kernel, TOO_LARGE) for x in findings if x.site is None]
    return Report(_messages(findings), unchecked, printed)


def _records(
    memory: bytes, sources: Mapping[int, Sanitized], counter: str, first: int, end: int
) -> tuple[list[_Record], bool]:
    """And whether there was no room for some."""
    words, layout = memoryview(memory).cast("I"), symbols("sanitizer/reports")
    claimed = first + words[layout[counter]]
    records, at = [], first
    while at < min(claimed, end) and words[at]:
        tag, number, group, thread, groups_x, groups_y = words[at : at + layout["HEAD_WORDS"]]
        source = sources[tag]
        site = source.sites.checks[number - 1]
        start = at + layout["HEAD_WORDS"]
        at = start + (printf.size_of(site) // 4 if isinstance(site, Print) else 4)
        records.append(
            _Record(source, site, group, thread, (groups_x, groups_y), bytes(words[start:at]))
        )
    return records, claimed > end


def _messages(records: Sequence[_Record]) -> list[str]:
    found = [(x.site, x) for x in records if isinstance(x.site, Site)]
    hidden = {(x.source.kernel, kind) for site, x in found for kind in _HIDES.get(site.kind, ())}
    shown: dict[tuple[str, Site], str] = {}
    for site, record in sorted(found, key=lambda pair: list(Kind).index(pair[0].kind)):
        if (record.source.kernel, site.kind) not in hidden:
            shown.setdefault((record.source.kernel, site), _message(site, record))
    return list(shown.values())[:MAX_FINDINGS]


def _message(site: Site, record: _Record) -> str:
    sites = record.source.sites
    details = struct.unpack("<4I", record.data)
    first: object = details[0]
    if site.kind is Kind.UNINITIALIZED:
        first = sites.variables[details[0] - 1].format()
    elif site.kind is Kind.ENDLESS_LOOP:
        budget = f"{details[0]:,} iterations (GCOPS_LOOP_BUDGET)"
        first = budget if details[0] else "all the iterations that this driver allows"
    elif site.kind is Kind.OUT_OF_BOUNDS:
        (first,) = struct.unpack_from("<i", record.data)
    what = site.text.format(first, *details[1:])
    invocation = record.invocation(record.group, record.thread)
    kernel = f"kernel '{record.source.kernel}'"
    message = f"{site.kind.value}: {kernel} {what}, in {invocation}, at {site.place}"
    if site.kind is Kind.RACE:
        _, number, group, thread = details
        other = (sites.shared_accesses if site.is_shared else sites.buffer_accesses)[number - 1]
        message += f"; {record.invocation(group, thread)} {other.verb} it at {other.place}"
        message += ", and nothing orders the two"
    return message


def _coordinates(index: int, extents: Sequence[int]) -> tuple[int, int, int]:
    rest, x = divmod(index, extents[0])
    z, y = divmod(rest, extents[1])
    return x, y, z
