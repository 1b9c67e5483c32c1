"""Functions whose arguments are unusual for `gcops run`: words, variadic lists, mixed dtypes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

X = np.float32([[[[0, 4], [8, 12]]]])


@pytest.mark.parametrize(
    ("words", "want"),
    [
        ("einsum x.npy x.npy --equation ...ij,...jk->ik", [32, 48, 96, 176]),
        ("group_norm x.npy --num-groups 1 --epsilon 16", [-1, -1 / 3, 1 / 3, 1]),
        ("instance_norm x.npy --bias 1 --epsilon 16", [0, 2 / 3, 4 / 3, 2]),
        ("grid_sample x.npy grid.npy --padding-mode border --align-corners", [4]),
        ("roi_align x.npy boxes.npy images.npy --output-size 1,2", [4, 8]),
        ("bitcast images.npy --dtype float64", [0]),
    ],
)
def test_it_runs_and_matches_the_reference(gcops, words, want):
    files = {"grid": np.float32([[[[2, -1]]]]), "boxes": np.float32([[0, 0, 2, 2]]), "images": [0]}
    assert gcops("run", *words.split(), "-o", "y.npy", "--check", x=X, **files).status == 0
    assert_allclose(np.load("y.npy").ravel(), want, atol=1e-6)


def test_a_bool_stored_as_255_in_a_file_is_true(gcops):
    mask = np.uint8([0, 255, 2]).view(bool)
    words = "run", "astype", "mask.npy", "--dtype", "int32", "-o", "y.npy", "--check"
    assert gcops(*words, mask=mask).status == 0
    assert np.load("y.npy").tolist() == [0, 1, 1]
