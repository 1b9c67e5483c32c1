"""Damaged node cases give a result or a typed error. GCOPS_FUZZ=20000 makes the run longer."""

import contextlib
import os
import random

import numpy as np
import onnx
import pytest
from onnx import helper

import gcops as gc
from gcops.core.backend import Reference
from gcops.onnx import InferenceSession
from gcops.onnx.schemas import find_schema

ROUNDS = int(os.environ.get("GCOPS_FUZZ", 1500))
BATCH = 250
NUMBERS = [-(2**62), -9, -2, -1, 0, 0, 1, 1, 2, 3, 9, 2**62]


def change_an_attribute(random, model, node, feeds):
    schema = find_schema(node.op_type, model.opset_import[0].version)
    known = sorted(schema.native.attributes.items()) if schema else []
    if not known:
        return
    name, declared = random.choice(known)
    numbers = random.choices(NUMBERS, k=random.randrange(1, 6))
    kinds = {"INT": numbers[0], "INTS": numbers, "FLOATS": [float(n) for n in numbers]}
    kinds["FLOAT"] = random.choice([float(numbers[0]), np.nan, np.inf])
    kept = [x for x in node.attribute if x.name != name]
    node.ClearField("attribute")
    node.attribute.extend([*kept, helper.make_attribute(name, kinds.get(declared.type.name, "é"))])


def change_the_wiring(random, model, node, feeds):
    names = random.choice([node.input, node.input, node.output])
    start = random.randrange(len(names) + 1)
    others = random.choices(["", "new", *feeds], k=random.randrange(3))
    names[:] = [*names[:start], *others, *names[start + 1 :]]


def change_the_operator(random, model, node, feeds):
    node.op_type = random.choice(sorted(x.name for x in onnx.defs.get_all_schemas()))
    node.ClearField("attribute")


def change_the_opset(random, model, node, feeds):
    model.opset_import[0].version = random.choice([-1, 2**40, *range(31)])


def change_a_feed(random, model, node, feeds):
    for name in random.sample(sorted(feeds), min(len(feeds), 1)):
        x = feeds[name]
        numbers = np.resize(random.choices(NUMBERS, k=8), x.shape).astype(x.dtype)
        changed = [numbers, x[None], x.ravel(), x.T, np.atleast_1d(x)[:0], x.astype(np.int8)]
        feeds[name] = random.choice(changed)


CHANGES = [change_an_attribute, change_a_feed] * 3
CHANGES += [change_the_wiring, change_the_operator, change_the_opset]


def damaged(random, case):
    model, feeds = onnx.load_from_string(case.model), dict(case.feeds)
    for value in model.graph.input:
        value.ClearField("type")
    with np.errstate(all="ignore"):
        random.choice(CHANGES)(random, model, random.choice(model.graph.node), feeds)
    data = bytearray(model.SerializeToString())
    if random.random() < 0.1:
        data[random.randrange(len(data))] = random.randrange(256)
    return bytes(data), feeds


@pytest.mark.extended
@pytest.mark.parametrize("batch", range(ROUNDS // BATCH))
def test_damaged_models(node_cases, batch):
    by_operator = {}
    for case in node_cases:
        if not case.left_out and "expanded" not in case.name:
            by_operator.setdefault(min(case.operators), []).append(case)
    ran = 0
    for seed in range(batch * BATCH, (batch + 1) * BATCH):
        chance = random.Random(seed)
        case = chance.choice(chance.choice(list(by_operator.values())))
        data, feeds = damaged(chance, case)
        try:
            with contextlib.suppress(gc.GcopsError):
                session = InferenceSession(data)
                with Reference().active():
                    session.run_on_device(None, feeds)
                ran += 1
                if ran % 8 == 0:  # each new pipeline costs more than a hundred loads
                    session.run(None, feeds)
        except Exception as error:
            error.add_note(f"seed {seed}, from {case.name}")
            raise
    assert BATCH / 10 < ran < BATCH * 0.9
