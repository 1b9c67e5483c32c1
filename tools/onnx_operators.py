"""Writes docs/onnx-operators.md from the converters and ONNX's schemas."""

from pathlib import Path

from onnx import defs

from gcops.core.dtypes import ALL, BFLOAT16, FLOAT8S, FLOATS, INTEGERS, STORAGE_ONLY, SUPPORTED
from gcops.onnx.functions import opset_with_body
from gcops.onnx.registry import CONVERTERS, NEWEST_OPSET, OLDEST_OPSET
from gcops.onnx.schemas import ADOPTED_IN, find_schema
from gcops.onnx.tensors import DTYPES

PAGE = Path(__file__).parents[1] / "docs/onnx-operators.md"
GROUPS = {
    "all": (*ALL, BFLOAT16),
    "floats": (*FLOATS, BFLOAT16),
    "integers": INTEGERS,
    "storage dtypes": STORAGE_ONLY,
    "8-bit floats": FLOAT8S,
}
HEADER = """# ONNX operators

`tools/onnx_operators.py` writes this page. The dtypes are those of the first input, or without one,
of the output. An operator marked "body" runs as the function body that ONNX defines for it.
"All" and "floats" include bfloat16, but not the [storage dtypes](dtypes.md#storage-dtypes).

| operator | opsets | dtypes | |
| --- | --- | --- | --- |
"""


def opsets(operator):
    converter = CONVERTERS.get(operator)
    return [
        n
        for n in range(OLDEST_OPSET, NEWEST_OPSET + 1)
        if find_schema(operator, n)
        and ((converter and n >= converter.since) or opset_with_body(operator, n))
    ]


def dtypes(operator):
    schema, converter = find_schema(operator, NEWEST_OPSET), CONVERTERS.get(operator)
    parameter = (schema.inputs or schema.outputs)[0]
    allowed = schema.allowed.get(parameter, [parameter]) if parameter else DTYPES
    kept = converter.dtypes if converter else SUPPORTED
    return [dtype for name, dtype in DTYPES.items() if name in allowed and dtype in kept]


def in_words(found):
    words = []
    for word, group in GROUPS.items():
        if set(group) <= set(found):
            words.append(word)
            found = [dtype for dtype in found if dtype not in group]
    return ", ".join([*words, *map(str, found)])


def onnx_runtimes():
    own = sorted(x for x in CONVERTERS if not find_schema(x, NEWEST_OPSET))
    microsoft = [x.removeprefix("com.microsoft.") for x in own if "." in x]
    standard = [*(x for x in own if "." not in x), *ADOPTED_IN]
    return (
        f"\n## ONNX Runtime's operators\n\nIn `com.microsoft`: {', '.join(microsoft)}.\n\n"
        f"In the standard domain, in any opset: {', '.join(standard)}.\n"
    )


def page():
    rows, missing = [], []
    for operator in sorted({x.name for x in defs.get_all_schemas() if not x.domain}):
        if (known := opsets(operator)) and (taken := dtypes(operator)):
            how = "" if operator in CONVERTERS else "body"
            rows.append(f"| {operator} | {known[0]} to {known[-1]} | {in_words(taken)} | {how} |\n")
        else:
            missing.append(operator)
    summary = f"That makes {len(rows)}. Left out: {', '.join(missing)}."
    return f"{HEADER}{''.join(rows)}\n{summary}\n{onnx_runtimes()}"


if __name__ == "__main__":
    PAGE.write_text(page())
