"""Applies a unified diff, since Windows has no `patch`: apply_patch.py DIFF FOLDER.

The sources are pinned by hash, so a hunk is placed by its text, which must stand in its file once.
"""

import re
import sys
from pathlib import Path


def side(hunk: str, left_out: str) -> str:
    """The text before the change, without the "+" lines, or after it, without the "-" lines."""
    return "".join(f"{x[1:]}\n" for x in hunk.splitlines() if not x.startswith(left_out))


def apply(diff: str, folder: Path) -> None:
    _, *parts = re.split(r"^--- a/.*\n\+\+\+ b/(\S+).*\n", diff, flags=re.MULTILINE)
    for name, hunks in zip(parts[::2], parts[1::2], strict=True):
        text = (folder / name).read_text(encoding="utf-8")
        for hunk in re.split(r"^@@.*\n", hunks, flags=re.MULTILINE)[1:]:
            before, after = side(hunk, "+"), side(hunk, "-")
            if (count := text.count(before)) != 1:
                sys.exit(f"{name}: this hunk fits in {count} places, not in one:\n{hunk}")
            text = text.replace(before, after)
        (folder / name).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    apply(Path(sys.argv[1]).read_text(encoding="utf-8"), Path(sys.argv[2]))
