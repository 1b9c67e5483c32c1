"""What each ONNX operator means in gcops functions, by the families of gcops.ops.

    @converter("Squeeze")
    def squeeze(x: Array, axes: Ints | None = None) -> Array: ...

    @converter("Pad")
    def pad(x: Array, pads: Ints, ..., *, mode: Literal["constant", "edge"], opset: int) -> Array:

The signature is the declaration:

- Positional parameters are the node's inputs, and one that is left out is None.
- Attributes come by name, as int, float, str, tuples of those, or a constant Array, with the
  specification's default for the model's opset. One with no default there needs one here.
  Converters share a list of attributes as a TypedDict: `**attributes: Unpack[ConvAttributes]`.
- An attribute that later opsets made an input reaches the positional parameter of its name.
  `ints` and `number` read either form. Reading a constant is free, but reading any other tensor
  ends a segment, so read only what decides a shape.
- An attribute annotated `DType` comes as a NumPy dtype (0 as None), `bool` as a bool, and a graph
  as a `Subgraph` to call.
- The keywords `opset`, `operator` (its name without the domain), `outputs` (how many the node
  lists), `named_outputs` (the places of those that it does not leave out) and `call_path` (which
  iteration or function call this is) are given to a converter that names them.
- It returns an Array, or a sequence with at least as many as the node lists. One that the node
  leaves out may be None.

ONNX Runtime's own operators are in `microsoft/`, as in `@converter("com.microsoft.BiasGelu")`.
ONNX has no schema for them, so the signature is that too: it gives each default, an attribute with
none is required, and an input may be left out if it may be None.

A model is refused at load where a node sets an attribute that the signature lacks (see `ignores`),
a value outside a `Literal[...]` annotation, or a dtype outside `dtypes`. Any other fault is a
typed error, to which the interpreter adds the node's name. An operator without a converter runs
as the function body that ONNX gives it, if any.

To run the conformance cases of some operators:

    tools/test tests/onnx/test_conformance.py --operators Reshape,Squeeze
"""

import importlib
import pkgutil

# Importing a module registers its converters.
for _module in pkgutil.walk_packages(__path__, f"{__name__}."):
    importlib.import_module(_module.name)
