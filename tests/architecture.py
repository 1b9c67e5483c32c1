"""Reads a source tree for breaches of the layering rules. Each check returns what it finds."""

import ast
import graphlib
import inspect
from collections import defaultdict

NAMED_TUPLE = {"_asdict", "_field_defaults", "_fields", "_make", "_replace"}
SELF = {"self", "cls", "super()"}


def is_private(name):
    return name.startswith("_") and not name.startswith("__") and name not in {"_", *NAMED_TUPLE}


def is_within(module, package):
    return f"{module}.".startswith(f"{package}.")


def named_in_call(node, functions, position):
    """The string literal at `position`, if `node` calls one of `functions`."""
    if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] in functions:
        for argument in node.args[position : position + 1]:
            if isinstance(argument, ast.Constant) and isinstance(argument.value, str):
                return argument.value
    return None


class Tree:
    """The package at `root`. `layers` lists what is directly in it, the lowest first."""

    def __init__(self, root, layers):
        self.name, self.layers, self.modules = root.name, layers, {}
        for path in sorted(root.rglob("*.py")):
            parts = path.relative_to(root.parent).with_suffix("").parts
            self.modules[".".join(parts).removesuffix(".__init__")] = ast.parse(path.read_text())

    def layer(self, dotted):
        """None for the top package's own names."""
        second = [*dotted.split("."), None][1]
        return second if second in self.layers else None

    def imported_names(self, module):
        """Dotted names in this tree, from anywhere in the module: functions and `if` blocks too."""
        for node in ast.walk(self.modules[module]):
            if isinstance(node, ast.Import):
                names = [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{module} has a relative import"
                names = [f"{node.module}.{alias.name}" for alias in node.names]
            else:
                names = [named_in_call(node, ("import_module", "__import__"), 0)]
            yield from (name for name in names if name and is_within(name, self.name))

    def imports(self, module):
        """With the packages that an import runs on its way, but for those that hold `module`."""
        for name in self.imported_names(module):
            target = name if name in self.modules else name.rpartition(".")[0]
            yield target
            while target := target.rpartition(".")[0]:
                if not is_within(module, target):
                    yield target

    def upward_imports(self, top_follows):
        """The top package counts as part of `top_follows`, the last layer that it imports."""
        return sorted(
            {
                f"{module} imports {name}"
                for module in self.modules
                if self.layer(module)
                for name in self.imported_names(module)
                if self.layers.index(self.layer(name) or top_follows)
                > self.layers.index(self.layer(module))
            }
        )

    def import_cycles(self):
        graph = {module: set(self.imports(module)) for module in self.modules}
        cycles = []
        while True:
            try:
                graphlib.TopologicalSorter(graph).prepare()
            except graphlib.CycleError as error:
                cycle = error.args[1][::-1]
                cycles.append(" -> ".join(cycle))
                graph[cycle[0]].remove(cycle[1])
            else:
                return cycles

    def members(self, module):
        """The names that the module's classes define."""
        classes = (x for x in ast.walk(self.modules[module]) if isinstance(x, ast.ClassDef))
        for node in (node for definition in classes for node in ast.walk(definition)):
            if isinstance(node, ast.FunctionDef):
                yield node.name
            elif isinstance(getattr(node, "ctx", None), ast.Store):
                if isinstance(node, ast.Name):
                    yield node.id
                elif isinstance(node, ast.Attribute) and ast.unparse(node.value) in SELF:
                    yield node.attr

    def private_attributes(self, module):
        """Each as its object's expression and its name. An imported object gets its full name."""
        aliases, accesses = {}, []
        for node in ast.walk(self.modules[module]):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                aliases |= {x.asname or x.name: prefix + x.name for x in node.names}
            elif isinstance(node, ast.Attribute):
                accesses.append((node.value, node.attr))
            elif name := named_in_call(node, ("getattr", "hasattr", "setattr"), 1):
                accesses.append((node.args[0], name))
        for node, name in accesses:
            if is_private(name):
                first, dot, rest = ast.unparse(node).partition(".")
                yield aliases.get(first, first) + dot + rest, name

    def private_uses(self):
        """Types are unknown here, so a member belongs to the layers whose classes define it."""
        members = {module: set(self.members(module)) for module in self.modules}
        owners = defaultdict(set)
        for module, names in members.items():
            for name in names:
                owners[name].add(self.layer(module))

        def is_foreign(module, receiver, name):
            layer = self.layer(module)
            if receiver in self.modules:
                return self.layer(receiver) != layer
            if layer not in owners[name]:
                return bool(owners[name])
            # Where two layers define the name, it may be the lower one's unless it is local.
            lower = self.layers[: self.layers.index(layer)] if layer else self.layers
            is_local = receiver in SELF or name in members[module]
            return not is_local and not owners[name].isdisjoint(lower)

        found = set()
        for module in self.modules:
            for name in self.imported_names(module):
                if self.layer(name) != self.layer(module) and any(map(is_private, name.split("."))):
                    found.add(f"{module} imports {name}")
            for receiver, name in self.private_attributes(module):
                if is_foreign(module, receiver, name):
                    found.add(f"{module} uses {name}")
        return sorted(found)

    def bound_names(self, module):
        """The top-level names of `module` that are not modules."""
        for node in self.modules[module].body:
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                yield node.name
            elif isinstance(node, ast.Assign):
                yield from map(ast.unparse, node.targets)
            elif isinstance(node, ast.ImportFrom):
                for alias in node.names:
                    if alias.name == "*":
                        yield from self.literal_all(node.module) or self.bound_names(node.module)
                    elif node.module != module:
                        yield alias.asname or alias.name

    def shadowed_modules(self):
        """Modules that `package.name` may not give, since the package binds that name too."""
        names = (f"{module}.{name}" for module in self.modules for name in self.bound_names(module))
        return sorted(self.modules.keys() & set(names))

    def literal_all(self, module):
        """`__all__`, if it is written out as a list of strings."""
        for node in self.modules[module].body:
            if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__":
                try:
                    return ast.literal_eval(node.value)
                except ValueError:
                    return None
        return None


def export_mismatches(package):
    """Between `__all__` and the public names of an imported package. Submodules may be left out."""
    listed = package.__all__
    exposed = {
        name
        for name in dir(package)
        if not name.startswith("_")
        and not (
            inspect.ismodule(value := getattr(package, name))
            and is_within(value.__name__, package.__name__)
        )
    }
    return [
        *(f"{name} is exposed but not listed" for name in sorted(exposed - set(listed))),
        *(f"{name} is listed but missing" for name in listed if not hasattr(package, name)),
        *(f"{name} is listed twice" for name in sorted(set(listed)) if listed.count(name) > 1),
    ]


def function_mismatches(top, ops, own_names):
    """`top` is to export the very functions that `ops` does, `own_names`, and nothing else."""
    functions = {name for name in ops.__all__ if inspect.isfunction(getattr(ops, name))}
    different = {name for name in functions if getattr(top, name, None) is not getattr(ops, name)}
    return sorted(set(top.__all__) ^ (functions | own_names) | different)
