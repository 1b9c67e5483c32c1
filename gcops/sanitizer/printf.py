"""debugPrintfEXT: the shader records its arguments, and the host formats them."""

import re
import struct
from collections.abc import Iterator, Sequence

from gcops.sanitizer.emitter import Emitter
from gcops.sanitizer.sites import Print
from gcops.spirv.module import Instruction, Module
from gcops.spirv.opcodes import Op

INSTRUCTION_SET = "NonSemantic.DebugPrintf"
SPECIFIER = re.compile(
    r"%%|%(?P<style>[-+ #0]*\d*(?:\.\d+)?)(?:v\d)?l{0,2}(?P<letter>[diuoxXfFeEgGaAp])l?"
)


def prints(module: Module) -> bool:
    return module.instruction_sets.get(INSTRUCTION_SET) is not None


def record_arguments(out: Emitter, instruction: Instruction) -> None:
    types, (text, *arguments) = out.types, instruction.words[4:]
    layout = []
    for argument in arguments:
        type_id = out.type_of[argument]
        scalar = types.component(type_id)
        is_64_bit = types.bits(scalar) == 64
        if types.op(scalar) == Op.TYPE_FLOAT:
            code = "d" if is_64_bit else "f"
        else:
            code = "Q" if is_64_bit else "I"
        layout.append((code, types.components(type_id)))
    words = [word for argument in arguments for word in out.words_of(argument)]
    site = out.sites.add(Print(out.module.strings[text], tuple(layout)))
    record = out.call("begin_print", out.uint(site), out.uint(len(words)))
    for n, word in enumerate(words):
        out.call("put_printed", record, out.uint(n), word)


def size_of(site: Print) -> int:
    """Of its arguments, in bytes."""
    return sum(count * struct.calcsize(code) for code, count in site.arguments)


def formatted(site: Print, data: bytes) -> str:
    """A specifier with no argument stays as it is."""
    arguments = _arguments(site, data)

    def replace(specifier: re.Match[str]) -> str:
        if specifier[0] == "%%":
            return "%"
        code, scalars = next(arguments, ("", ()))
        texts = [_scalar(specifier["style"], specifier["letter"], code, x) for x in scalars]
        return ", ".join(texts) or specifier[0]

    return SPECIFIER.sub(replace, site.format)


def _arguments(site: Print, data: bytes) -> Iterator[tuple[str, Sequence[float]]]:
    start = 0
    for code, count in site.arguments:
        yield code, struct.unpack_from(f"<{count}{code}", data, start)
        start += count * struct.calcsize(code)


def _scalar(style: str, letter: str, code: str, number: float) -> str:
    if letter in "aA":
        return float(number).hex()
    if code in "fd":
        return f"%{style}{letter if letter in 'fFeEgG' else 'g'}" % number
    if letter in "di":
        (number,) = struct.unpack(f"<{code.lower()}", struct.pack(f"<{code}", number))
    return f"%{style}{'#x' if letter == 'p' else letter}" % number
