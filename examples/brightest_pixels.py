"""Finds the brightest pixels of a photograph and of two crops of it, in one search.

    python examples/brightest_pixels.py [FOLDER]

With a folder, it also saves its three inputs there, for `gcops run`. Needs scikit-image, whose
portrait of Eileen Collins is NASA's and in the public domain.
"""

import sys
from pathlib import Path

import numpy as np
from skimage import color, data

import gcops as gc

PIXELS = 5


def brightest(ops, views):
    """The positions of each view's brightest pixels. `ops` is `gc` or `gc.reference`."""
    # Depth concat centres the crops, so their pixels stand where they do in the photograph.
    stack = ops.depth_concat(views)
    _, count, height, width = stack.shape
    batch = ops.reshape(stack, (count, 1, height, width))
    indices = ops.arg_max_min(batch, top_k=PIXELS, dtype=np.int32)
    return np.stack(np.divmod(np.asarray(indices).reshape(count, PIXELS), width), axis=-1)


def main(folder=None):
    photograph = color.rgb2gray(data.astronaut()).astype(np.float32)[None, None]
    views = {
        "photograph": photograph,
        "wide": photograph[..., 160:-160, 64:-64],
        "narrow": photograph[..., 200:-200, 200:-200],
    }
    found = brightest(gc, list(views.values()))
    for name, positions in zip(views, found, strict=True):
        print(f"{name:12}", *(f"({row}, {column})" for row, column in positions))
        if folder:
            np.save(Path(folder, name), views[name])

    np.testing.assert_array_equal(found, brightest(gc.reference, list(views.values())))
    print(f"{gc.default_device().name} matches the reference")


if __name__ == "__main__":
    main(*sys.argv[1:])
