"""Where a value may come from, through variables, casts and calls, in any order of execution."""

from collections import defaultdict
from collections.abc import Container
from typing import NamedTuple, TypeAlias

from gcops.spirv.module import Instruction, Module, Place
from gcops.spirv.opcodes import ACCESS_CHAINS, Decoration, Op

Code: TypeAlias = list[tuple[Instruction, Place | None]]

CASTS = {Op.BITCAST, Op.COPY_OBJECT}
ANY_COMPONENT = -1


class Origin(NamedTuple):
    value: int  # the ID of a result, a constant or a variable that nothing stores to
    component: int | None  # None for all of it


class ValueFlow:
    def __init__(self, module: Module, code: Code) -> None:
        self._module = module
        self.built_ins = {
            x: decorations[Decoration.BUILT_IN]
            for x, decorations in module.decorations.items()
            if isinstance(x, int) and Decoration.BUILT_IN in decorations
        }
        self._results: dict[int, Instruction] = {}
        self._sources: dict[int, list[int]] = defaultdict(list)
        parameters: dict[int, list[int]] = defaultdict(list)
        function = 0
        for instruction, _ in code:
            op, words = instruction
            if op == Op.FUNCTION:
                function = words[1]
            elif op == Op.FUNCTION_PARAMETER:
                parameters[function].append(words[1])
            elif op == Op.RETURN_VALUE:
                self._sources[function].append(words[0])
            elif op == Op.STORE:
                self._sources[words[0]].append(words[1])
            elif op in (Op.LOAD, Op.FUNCTION_CALL, Op.COMPOSITE_EXTRACT, *ACCESS_CHAINS, *CASTS):
                self._sources[words[1]].append(words[2])
                self._results[words[1]] = instruction
            elif function and len(words) > 2 and words[0] in module.definitions:
                self._results.setdefault(words[1], instruction)
        for op, words in self._results.values():
            if op == Op.FUNCTION_CALL:
                for parameter, argument in zip(parameters[words[2]], words[3:], strict=False):
                    self._sources[parameter].append(argument)

    def constant(self, value: int) -> int | None:
        """Its first word, if it is a scalar that no specialization changes."""
        definition = self._module.definitions.get(value)
        return definition.words[0] if definition and definition.op == Op.CONSTANT else None

    def uncast(self, value: int) -> int:
        made = self._results.get(value)
        return made.words[2] if made and made.op in CASTS else value

    def loaded_from(self, value: int) -> int | None:
        made = self._results.get(value)
        return made.words[2] if made and made.op == Op.LOAD else None

    def is_built_in(self, value: int, built_ins: Container[int]) -> bool:
        """Whether it can only be one of them, or a component of one."""
        origins = self.origins(value)
        return bool(origins) and all(self.built_ins.get(x, -1) in built_ins for x, _ in origins)

    def origins(self, value: int, through: Container[int] = ()) -> set[Origin]:
        """It also follows each operand of the instructions in `through`."""
        found, seen, waiting = set(), set(), [Origin(value, None)]
        while waiting:
            if (origin := waiting.pop()) in seen:
                continue
            seen.add(origin)
            value, component = origin
            sources = self._sources.get(value, [])
            op, words = self._results.get(value, (None, ()))
            if op == Op.COMPOSITE_EXTRACT:
                component = words[-1]
            elif op in ACCESS_CHAINS:
                index = self.constant(words[-1])
                component = ANY_COMPONENT if index is None else index
            elif op is not None and op in through:
                sources = list(words[2:])
            if not sources:
                found.add(Origin(value, component))
            waiting += (Origin(source, component) for source in sources)
        return found
