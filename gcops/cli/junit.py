"""JUnit XML, which CI systems show as test results."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias
from xml.etree.ElementTree import Element, ElementTree, SubElement

from gcops.cli.terminal import printable
from gcops.core.files import replacing

Outcome: TypeAlias = Literal["passed", "failure", "error", "skipped"]  # a crash is an error


class Result(NamedTuple):
    group: str
    name: str
    seconds: float
    outcome: Outcome
    detail: str = ""


def write_junit(path: Path, title: str, results: Sequence[Result]) -> None:
    counts = Counter(result.outcome for result in results)
    root = Element("testsuites")
    suite = SubElement(
        root,
        "testsuite",
        name=printable(title),
        tests=str(len(results)),
        failures=str(counts["failure"]),
        errors=str(counts["error"]),
        skipped=str(counts["skipped"]),
        time=f"{sum(result.seconds for result in results):.3f}",
    )
    for group, name, seconds, outcome, detail in results:
        case = SubElement(
            suite, "testcase", classname=group, name=printable(name), time=f"{seconds:.3f}"
        )
        if outcome != "passed":
            text = printable(detail)
            SubElement(case, outcome, message=text.partition("\n")[0]).text = text
    with replacing(path) as file:
        ElementTree(root).write(file, encoding="utf-8", xml_declaration=True)
