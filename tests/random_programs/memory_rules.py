"""Rules that draw views, writes in place and read-backs. Each adds a few statements to a Draft."""

import numpy as np

from random_programs.bounds import is_writable, require

SLICES = (":", ":", "1:", ":-1", "::2", "::-1")


def view_of(d, x):
    """An expression. It is a view, but for a reshape that strides can't express."""
    order = tuple(d.random.sample(range(x.ndim), x.ndim))
    return d.one(
        f"{x}[{', '.join(d.one(*SLICES) for _ in x.shape)}]",
        f"{x}[{d.one(0, -1)}]" if x.ndim > 1 else f"{x}[None]",
        f"gc.permute_dims({x}, {order})",
        f"gc.reshape({x}, {d.one(-1, (-1, x.shape[-1]), (2, -1))})",
    )


def source_for(d, target):
    """An expression for something to write to `target`."""
    others = [
        x
        for x in d.values
        if (x.shape, x.dtype) == (target.shape, target.dtype)
        and x.tensor.memory is not target.tensor.memory
    ]
    if others and d.chance(0.6):
        return d.one(*others)
    if d.chance(0.3):
        return d.one(f"gc.copy(gc.flip({target}))", f"{target} * {d.one(2, 3)}")
    return d.array(d.sample(target.shape, target.dtype))


def write_statement(d, target):
    functions = ["copy_into"] if target.dtype == bool else ["copy_into", "add_into"]
    if target.dtype == np.float32 and target.tensor.info.is_dense and not target.tensor.info.offset:
        functions.append("add_by_kernel")
    function = d.one(*functions)
    d.kinds |= {function, f"write to {target.origin}"}
    return f"{function}({target}, {source_for(d, target)})"


def write_to(d, x):
    """Writes to `x`, or to a new view of it."""
    if d.chance(0.5):
        x = d.let(view_of(d, x))
        d.kinds.add("write through a view")
    d.do(write_statement(d, x))


def meddle(d, *values):
    """Now and then, a write in the middle of what a pass would like to rewrite."""
    if d.chance(0.15):
        write_to(d, d.one(*values))
        d.kinds.add("write inside a pattern")


def read(d, x):
    if x.dtype == bool:
        return d.let(d.one(f"gc.logical_not({x})", f"gc.copy({x})"))
    return d.let(d.one(f"{x} + 1", f"{x} * 2", f"gc.copy({x})", f"gc.sum({x}, 0, keepdims=True)"))


def writable(d):
    return d.pick(where=lambda x: is_writable(x.tensor))


def view(d):
    d.let(view_of(d, d.pick()))


def broadcast(d):
    x = d.pick(ranks=(1, 2, 3))
    repeated = d.let(f"gc.broadcast_to({x}, {(2, *x.shape)})")
    if d.chance(0.5):
        write_to(d, x)
        read(d, repeated)


def bitcast(d):
    x = d.pick("iuf")
    bits = f"gc.bitcast({x}, '{'i' if x.dtype.kind == 'u' else 'u'}{x.dtype.itemsize}')"
    if x.dtype.kind == "f":
        # Only the sign bit changes. Other bits could make a subnormal, which a device may flush.
        d.do(f"copy_into({bits}, {bits} ^ {1 << (8 * x.dtype.itemsize - 1)})")
    else:
        write_to(d, d.let(bits))
    read(d, x)


def write(d):
    write_to(d, writable(d))


def write_between_reads(d):
    x = writable(d)
    other = d.let(view_of(d, x)) if d.chance(0.6) else x
    before = read(d, other)
    write_to(d, x)
    after = read(d, d.one(x, other))
    if before.shape == after.shape and d.chance(0.5):
        d.let(f"{before} - {after}")  # fusing this would move the first read past the write


def write_to_one_read_another(d):
    """The caller's tensors share memory in some calls, and not in others."""
    outside = [x for x in d.values if x.origin in ("argument", "closed-over tensor")]
    written, other = d.random.sample(outside, 2)
    write_to(d, written)
    read(d, other)


def constant(d):
    x = d.pick()
    array = d.array(d.sample(x.shape, x.dtype))
    return d.let(
        d.one(
            f"gc.zeros({x.shape}, '{x.dtype}')",
            f"gc.ones({x.shape}, '{x.dtype}') * 3",
            f"gc.asarray({array})",
            f"gc.add({array}, {array})",
            f"gc.reshape(gc.arange({x.tensor.size}, dtype='{x.dtype}'), {x.shape})",
        )
    )


def write_to_a_constant(d):
    x = constant(d)
    again = d.body[-1].partition(" = ")[2]
    write_to(d, x)
    read(d, x)
    if d.chance(0.5):
        d.let(again)


def common_subexpression(d):
    """The same expression twice, with a write to one result, or to the input in between."""
    x = d.pick("iuf")
    expression = d.one(
        f"{x} * 2", f"gc.copy({x})", f"gc.relu({x})", f"gc.concat([{x}, {x}])", f"{x} * 1"
    )
    first = d.let(expression)
    if d.chance(0.3):
        write_to(d, d.one(x, first))
    second = d.let(expression)
    if d.chance(0.7):
        write_to(d, d.one(first, second))
    if d.chance(0.6):
        d.let(f"{first} + {second}")


def fill_border(d):
    x = d.pick(ranks=(2, 3, 4), where=lambda x: x.tensor.padding or d.chance(0.3))
    if not x.tensor.padding:
        x = d.let(f"gc.asarray({x}, padding=1)")
    d.do(f"gc.fill_border({x}, {d.one('value=1', repr('replicate'))})")


def element(d, x):
    return f"{x}[{', '.join(str(d.random.randrange(extent)) for extent in x.shape)}]"


def read_back_source(d):
    x = d.pick(where=lambda x: x.origin == "closed-over tensor") if d.chance(0.25) else d.pick()
    d.kinds.add(f"read-back of {x.origin}")
    return x


def condition(d):
    x = read_back_source(d)
    if x.dtype == bool:
        return element(d, x)
    threshold = {"f": 0.1, "i": 0, "u": 3}[x.dtype.kind]
    return d.one(
        f"float({element(d, x)}) > {threshold}",
        f"{element(d, x)} > {threshold}",
        f"gc.sum({x}) > {threshold}",
        f"{x}.numpy().flat[-1] > {threshold}",
    )


def branch(d):
    x, name = d.pick("iuf"), d.new_name()
    choices = d.random.sample([f"{x} + 1", f"{x} * 2", x, d.like(x), f"gc.flip({x})"], 2)
    d.do(f"{name} = {choices[0]} if {condition(d)} else {choices[1]}")
    d.offer(name)


def conditional_write(d):
    """The view is made before the read-back, and written after it."""
    x = writable(d)
    target = d.let(view_of(d, x))
    d.do(f"if {condition(d)}:\n    {write_statement(d, target)}")
    read(d, x)


def read_back_a_number(d):
    x = d.pick("f")
    d.let(f"{x} {d.one('*', '+')} float({element(d, read_back_source(d))})")


def read_back_an_array(d):
    x, name = read_back_source(d), d.new_name()
    require(x.dtype != bool)
    d.do(f"{name} = {x}.numpy()")
    if d.chance(0.5):
        write_to(d, x)
    if d.chance(0.5):
        d.let(f"{x} + {name}")
    if d.chance(0.3):
        d.do(f"{name}[...] = 1")
    d.host_results.append(name)


def garbage_before_a_branch(d):
    d.let(f"hold_sometimes({d.pick('iuf')} * 2) + 1")
    branch(d)


VIEWS = [view, view, view, broadcast, bitcast]
WRITES = [
    write,
    write_between_reads,
    write_to_one_read_another,
    write_to_a_constant,
    common_subexpression,
    fill_border,
]
READ_BACKS = [
    branch,
    conditional_write,
    read_back_a_number,
    read_back_an_array,
    garbage_before_a_branch,
]
