import io
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gcops as gc
from gcops.cli.arrays import load_arrays, save_arrays

X = np.arange(24, dtype=np.int32).reshape(2, 3, 4)


def as_bytes(save, *arrays, **options):
    file = io.BytesIO()
    save(file, *arrays, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    ("words", "want"),
    [
        ("shift_left x.npy x.npy", X << X),
        ("shift_left --counts 2 x.npy", X << 2),
        ("shift_left --a=1 --counts x.npy", 1 << X),
        ("reshape x.npy --shape -1,6", X.reshape(4, 6)),
        ("depth_concat x.npy x.npy x.npy", np.concatenate([X] * 3)),
        ("full --shape 2,1 --value -inf --dtype float32", np.full((2, 1), -np.inf, np.float32)),
        ("asarray x.npy --padding 1", X),
        (
            "fill_border x.npy --mode replicate --border 0,1,2,0",
            np.pad(X, [(0, 0), (0, 2), (0, 1)], "edge"),
        ),
    ],
)
def test_files_and_flags_become_arguments(gcops, words, want):
    status, out, err = gcops("run", *words.split(), "-o", "out.npy", "--check", x=X)
    assert (status, out.split()[-2:], err) == (0, ["0", "ok"], "")
    assert_array_equal(np.load("out.npy"), want, strict=True)


def test_check_exits_1_on_a_difference(gcops, monkeypatch):
    monkeypatch.setattr(gc.ops.Copy, "reference", lambda self, x: x * 1.001)
    words = ["run", "copy", "x.npy", "-o", "out.npy", "--check"]
    status, out, _ = gcops(*words, x=X.astype(np.float32))
    assert (status, out.split()[-2:]) == (1, ["0.001", "DIFFERS"])
    assert gcops(*words, "--tolerance", "0.002").status == 0


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("reshaep x.npy -o out.npy", "Did you mean reshape"),
        ("reshape x.npy -o out.npy", "needs --shape"),
        ("reshape x.npy -o out.npy --shape", "--shape can't be ''"),
        ("reshape x.npy --shape 5,5 -o out.npy", "can't hold the 24 elements"),
        ("reshape x.npy --shape wide -o out.npy", "must be an integer"),
        ("reshape x.npy --size 24 -o out.npy", "has no --size; it takes --x, --shape"),
        ("shift_left x.npy -o out.npy", "needs a file for counts"),
        ("copy x.npy x.npy -o out.npy", "takes 1 array(s), got 2"),
        ("zeros --shape 1 --dtype object -o out.npy", "--dtype can't be 'object'"),
        ("copy lost.npy -o out.npy", "lost.npy: No such file"),
        ("copy . -o out.npy", "Is a directory"),
        ("copy x.npy -o out.txt", "must end in .npy or .npz"),
        ("copy x.npy -o lost/out.npy", "no folder lost"),
    ],
)
def test_bad_words_get_one_message_and_no_output(gcops, words, cause):
    assert cause in gcops("run", *words.split(), x=X).refusal()
    assert [path.name for path in Path().iterdir()] == ["x.npy"]


FORMS = {
    "column-major.npy": as_bytes(np.save, np.asfortranarray(X)),
    "big-endian.npy": as_bytes(np.save, X.astype(">i4")),
    "version 3.npy": as_bytes(np.lib.format.write_array, X, (3, 0)),
    "from Python 2.npy": as_bytes(np.save, X).replace(b"(2, 3, 4), }   ", b"(2L, 3L, 4L), }"),
    "plain.npz": as_bytes(np.savez, X),
    "all at once.npz": as_bytes(np.savez_compressed, x=np.asfortranarray(X.astype(">i4"))),
    "données [é] 数.NPY": as_bytes(np.save, X),
    "no suffix": as_bytes(np.savez, X),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_of_a_file_gives_the_same(gcops, name):
    Path(name).write_bytes(FORMS[name])
    assert gcops("run", "shift_left", name, "--counts", 1, "-o", "résultat 1.npy") == (0, "", "")
    assert_array_equal(np.load("résultat 1.npy"), X << 1, strict=True)


def test_an_archive_gives_its_arrays_in_order(gcops):
    np.savez("both.npz", z=X, a=X % 3)
    assert gcops("run", "shift_left", "both.npz", "-o", "out.npz").status == 0
    assert_array_equal(load_arrays(Path("out.npz"))["output_0"], X << X % 3)


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


def other_archive(file):
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("data.pkl", pickle.dumps(Trap()))


BAD_FILES = {
    "empty": b"",
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n",
    "not a .npy": b"1,2,3\n",
    "truncated, damaged": as_bytes(np.save, X)[:-5],
    "truncated or damaged": as_bytes(np.savez_compressed, X)[:-30],
    "too large": as_bytes(np.save, X).replace(b"4), }" + b" " * 15, b"4" + b"0" * 15 + b"), }"),
    "is a pickle": pickle.dumps(Trap()),
    "pickled objects": as_bytes(np.save, np.array([Trap()])),
    "holds pickled": as_bytes(np.savez, np.array([Trap()])),
    "not one of .npy": as_bytes(other_archive),
    "got <U1": as_bytes(np.save, X.astype("<U1")),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_gets_its_name_and_the_cause(gcops, cause):
    Path("bad.npy").write_bytes(BAD_FILES[cause])
    message = gcops("run", "copy", "bad.npy", "-o", "out.npy").refusal()
    assert "bad.npy" in message
    assert cause in message
    assert [path.name for path in Path().iterdir()] == ["bad.npy"]


@pytest.mark.parametrize("save", [np.save, np.savez, np.savez_compressed])
def test_any_damage_is_read_or_refused(save, rng, tmp_path):
    clean, path = as_bytes(save, X), tmp_path / "damaged"
    messages = []
    for position in range(len(clean)):
        for data in (clean[:position], clean[:position] + rng.bytes(1) + clean[position + 1 :]):
            path.write_bytes(data)
            try:
                load_arrays(path)
            except gc.ArgumentError as error:
                messages.append(str(error))
    assert len(messages) >= len(clean)
    assert all(str(path) in message for message in messages)


def test_a_name_never_reaches_the_terminal_as_an_escape_code(gcops):
    assert r"\x1b[2J[red].npy" in gcops("run", "copy", "\x1b[2J[red].npy", "-o", "o.npy").refusal()


def test_names_of_outputs_never_become_paths(tmp_path):
    names = ["../up", "/root", "a/b", "a:b", "file", ""]
    save_arrays(tmp_path / "out.npz", {name: X + n for n, name in enumerate(names)})
    with np.load(tmp_path / "out.npz") as saved:
        assert saved.files == ["_._up", "_root", "a_b", "a_b_", "file", "_"]
        assert [saved[name].min() for name in saved.files] == list(range(6))


def test_a_failed_write_keeps_the_old_output(gcops, monkeypatch):
    def full_disk(file, *_, **__):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    np.save("x.npy", X)
    Path("out.npy").write_text("old")
    monkeypatch.setattr(np.lib.format, "write_array", full_disk)
    assert "out.npy: No space" in gcops("run", "copy", "x.npy", "-o", "out.npy").refusal()
    assert sorted(path.name for path in Path().iterdir()) == ["out.npy", "x.npy"]
    assert Path("out.npy").read_text() == "old"
