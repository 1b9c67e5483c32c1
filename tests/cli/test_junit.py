from xml.etree import ElementTree

import gcops as gc


def test_verify_writes_each_case_with_its_outcome(gcops, monkeypatch):
    monkeypatch.setattr(gc.ops.Rank, "reference", lambda self, x: x.ndim + 1)
    monkeypatch.setenv("GCOPS_DISABLE", "float64")
    status, out, _ = gcops(
        "verify", "rank", "size", "linear", "--junit", "ré sult.xml", "--seed", 7
    )
    assert status == 1
    assert "with seed 7" in out

    suite = ElementTree.parse("ré sult.xml").find("testsuite")
    outcomes = {(x.get("classname"), *(child.tag for child in x)) for x in suite}
    assert outcomes == {("rank", "failure"), ("size",), ("linear",), ("linear", "skipped")}
    for count, tag in (("tests", "testcase"), ("failures", "failure"), ("skipped", "skipped")):
        assert int(suite.get(count)) == len(list(suite.iter(tag)))
    assert "got 3, want 4" in suite.find("*[@name='rank(float32[2,3,4])']/failure").text


def test_a_place_that_cannot_take_the_file_is_refused_first(gcops):
    assert "missing/out.xml" in gcops("verify", "rank", "--junit", "missing/out.xml").refusal()
