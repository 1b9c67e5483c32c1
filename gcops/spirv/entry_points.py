"""Cuts a module with several entry points down to one, and to the resources that this one uses."""

from collections.abc import Iterable, Iterator

from gcops.spirv.editor import Editor
from gcops.spirv.module import Instruction, Module, literal_string
from gcops.spirv.opcodes import BuiltIn, Decoration, ExecutionMode, ExecutionModel, Op

# In any other instruction, the first and the third word are IDs, and only there a variable stands.
_WITH_LITERALS = Op.LINE, Op.VARIABLE, Op.FUNCTION, Op.SELECTION_MERGE, Op.LOOP_MERGE, Op.SWITCH
_WITH_ONLY_IDS = Op.FUNCTION_CALL, Op.PHI, Op.SELECT
_STORES = Op.STORE, Op.COPY_MEMORY


def entry_points(module: Module) -> list[str]:
    """The names of those that are compute shaders."""
    entries = module.others[Op.ENTRY_POINT]
    return [literal_string(x[2:]) for x in entries if x[0] == ExecutionModel.GL_COMPUTE]


def with_one_entry_point(spirv: bytes, name: str) -> bytes:
    editor, module = Editor(spirv), Module(spirv)
    _remove_debug_info(editor, module)
    functions = _by_function(editor.functions)
    called, waiting = set(), [editor.keep_entry_point(name)]
    _remove_other_workgroup_sizes(editor, module)
    while waiting:
        called.add(function := waiting.pop())
        callees = {words[2] for op, words in functions[function] if op == Op.FUNCTION_CALL}
        waiting += callees - called
    editor.functions = [x for key, code in functions.items() if key in called for x in code]

    unused = {x for x, _, _ in module.variables} - set(_variable_operands(editor.functions))
    editor.declarations = [
        _without_variables(x, unused)
        for x in editor.declarations
        if x.op != Op.VARIABLE or x.words[1] not in unused
    ]
    dropped = _local_ids(x for key, code in functions.items() if key not in called for x in code)
    is_kept = _local_ids(editor.functions) | module.definitions.keys() | module.strings.keys()
    editor.remove_annotations(unused | (dropped - is_kept))
    return editor.assemble()


def _remove_debug_info(editor: Editor, module: Module) -> None:
    """It refers to every function and variable."""
    sets = {x for name, x in module.instruction_sets.items() if "DebugInfo" in name}
    for code in (editor.declarations, editor.functions):
        code[:] = [x for x in code if x.op != Op.EXT_INST or x.words[2] not in sets]


def _remove_other_workgroup_sizes(editor: Editor, module: Module) -> None:
    """Linked modules each bring a WorkgroupSize, which overrides every entry point's own size."""
    marks = Decoration.BUILT_IN, BuiltIn.WORKGROUP_SIZE
    marked = [x for x in editor.declarations if x.op == Op.DECORATE and x.words[1:] == marks]
    modes = (words[1:] for op, words in editor.declarations if op == Op.EXECUTION_MODE)
    own = next((tuple(size) for mode, *size in modes if mode == ExecutionMode.LOCAL_SIZE), None)
    if own is None:
        return
    for decoration in marked:
        constant = module.definitions[decoration.words[0]]
        if constant.op != Op.VARIABLE:
            size = tuple(module.definitions[x].words[0] for x in constant.words)
            if size != own:
                editor.declarations.remove(decoration)


def _by_function(code: Iterable[Instruction]) -> dict[int, list[Instruction]]:
    functions: dict[int, list[Instruction]] = {}
    body: list[Instruction] = []
    for instruction in code:
        body.append(instruction)
        if instruction.op == Op.FUNCTION:
            functions[instruction.words[1]] = body
        elif instruction.op == Op.FUNCTION_END:
            body = []
    return functions


def _variable_operands(code: Iterable[Instruction]) -> Iterator[int]:
    """IDs, among which is every variable that the code uses."""
    for op, words in code:
        if op in _WITH_ONLY_IDS:
            yield from words
        elif op == Op.EXT_INST:
            yield from words[4:]
        elif op in _STORES:
            yield from words[:2]
        elif op not in _WITH_LITERALS:
            yield from words[0:3:2]


def _local_ids(code: Iterable[Instruction]) -> set[int]:
    """IDs, among which is every result in the code."""
    with_no_result = Op.LINE, Op.SELECTION_MERGE
    return {x for op, words in code if op not in with_no_result for x in words[:2]}


def _without_variables(instruction: Instruction, variables: set[int]) -> Instruction:
    op, words = instruction
    if op != Op.ENTRY_POINT:
        return instruction
    name_end = 2 + len(literal_string(words[2:]).encode()) // 4 + 1
    return Instruction(
        op, (*words[:name_end], *(x for x in words[name_end:] if x not in variables))
    )
