"""Rewords a validation message so that it names the kernel, the binding and the line."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from gcops_native import vulkan

from gcops.runtime.validation.instrumentation import access_at, with_checked_atomics
from gcops.spirv.descriptors import Binding
from gcops.spirv.shader import Shader

# What Dispatch::label() writes. A kernel's name may have brackets of its own, as in gemm<float>.
LABEL = r"<(?P<kernel>(?:[^<>\n]|<[^<>\n]*>)*)#(?P<shader>\d+)@(?P<thread>\d+)>"
OWN_HAZARD = "gcops-hazard"
LABELLED_USE = re.compile(
    rf"{LABEL} (?P<verb>\w+ through)(?: set (?P<set>\d+), binding (?P<binding>\d+))?"
)

# The two generations of the layer word an out-of-bounds access differently.
BINDING = re.compile(r"binding (?:= |#)?(\d+)")
SET = re.compile(r"\b[sS]et (?:= |#)?(\d+)")
BOUND_BYTES = re.compile(r"(\d+) bytes were bound|Descriptor size is (\d+)")
LAST_BYTE = re.compile(r"access was at \[(\d+)\]|highest byte accessed was (\d+)")
INVOCATION = re.compile(r"Global invocation ID \(x, y, z\) = \((\d+), (\d+), (\d+)")
INSTRUCTION = re.compile(r"Shader Instruction Index = (\d+)")
PLACE = re.compile(r"error occurred at (\S+):(\d+)")


class Message(NamedTuple):
    text: str
    key: object  # the same for repeats of one fault, such as in many invocations
    thread: int  # that recorded the dispatch at fault, else the one that reported it


def explain(raw: vulkan.ValidationMessage, shaders: Mapping[int, Shader]) -> Message:
    text = raw.text.decode(errors="replace").partition("The Vulkan spec states")[0].strip()
    if raw.id == OWN_HAZARD:

        def use(found: re.Match[str]) -> str:
            words = f"kernel '{found['kernel']}' {found['verb']}"
            if found["binding"] is None:  # it names an address or the group counts itself
                return words
            shader = shaders.get(int(found["shader"]))
            return f"{words} {_binding(shader, int(found['set']), int(found['binding']))}"

        return Message(LABELLED_USE.sub(use, text), text, raw.thread)

    label = re.search(rf"Debug region: {LABEL}", text) or re.fullmatch(LABEL, raw.label)
    text = re.sub(LABEL, r"\g<kernel>", text)
    if label is None:
        return Message(f"the validation layer reports [{raw.id}] {text}", text, raw.thread)
    kernel, shader = f"kernel '{label['kernel']}'", shaders.get(int(label["shader"]))
    thread = int(label["thread"])
    descriptor_set, number = _number(SET, text) or 0, _number(BINDING, text)
    last, bound = _number(LAST_BYTE, text), _number(BOUND_BYTES, text)
    if last is None or bound is None:
        at = "" if number is None else f", {_binding(shader, descriptor_set, number)}"
        message = f"{kernel}{at}: the validation layer reports [{raw.id}] {text}"
        return Message(message, text, thread)

    place = found.groups() if (found := PLACE.search(text)) else None
    if shader and number is None and (index := _number(INSTRUCTION, text)) is not None:
        binding, place = access_at(with_checked_atomics(shader.spirv), index)
        descriptor_set, number = binding or (0, None)
    reached = _binding(shader, descriptor_set, number)
    message = f"out of bounds: {kernel} reaches byte {last} of {reached}"
    message += f", which has {bound} bytes"
    if invocation := INVOCATION.search(text):
        message += f", in invocation ({', '.join(invocation.groups())})"
    if place:
        message += f", at {place[0]}:{place[1]}"
    return Message(f"{message} [{raw.id}]", (kernel, reached, place), thread)


def _number(pattern: re.Pattern[str], text: str) -> int | None:
    found = pattern.search(text)
    return int("".join(found.groups(""))) if found else None


def _binding(shader: Shader | None, descriptor_set: int, number: int | None) -> str:
    if number is None:
        return "a binding"
    named = {(x.set, x.number): x for x in shader.interface.bindings} if shader else {}
    return str(named.get((descriptor_set, number), Binding(number, "", False, set=descriptor_set)))
