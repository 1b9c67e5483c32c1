"""Finding Vulkan where it is not laid out as on Linux."""

import json
import os
import subprocess
from pathlib import Path

import pytest

NATIVE = Path(__file__).parents[2] / "gcops/runtime/native"

FIRST_LIBRARY = """
#include <cstdio>
#include "system.hpp"
int main() {
    for (const auto& library : gcops::vulkan_libraries()) {
        if (!gcops::load_function(library, "vkGetInstanceProcAddr")) continue;
        puts(library.c_str());
        return 0;
    }
    puts(gcops::kDriverAdvice);
}
"""


def loaded(name):
    """The path of a library in this process."""
    return next(x for x in Path("/proc/self/maps").read_text().split() if f"/{name}" in x)


@pytest.mark.needs_tools
def test_a_driver_that_is_layered_as_moltenvk_is(python, tmp_path):
    driver = {
        "library_path": loaded("libvulkan_lvp.so"),
        "api_version": "1.3.0",
        "is_portability_driver": True,
    }
    manifest = tmp_path / "layered.json"
    manifest.write_text(json.dumps({"file_format_version": "1.0.1", "ICD": driver}))
    script = "print(len(gc.devices()), gc.shift_left([1], 2).item())"
    assert python(script, VK_DRIVER_FILES=str(manifest), VK_ADD_DRIVER_FILES="") == "1 4"


@pytest.mark.extended
def test_the_search_on_macos(tmp_path):
    """Its code, compiled for this system, with this system's loader under macOS's names."""
    (tmp_path / "main.cpp").write_text(FIRST_LIBRARY)
    sources = NATIVE / "system.cpp", tmp_path / "main.cpp"
    program = tmp_path / "search"
    subprocess.run(
        ["c++", "-D__APPLE__", "-I", NATIVE, *sources, "-o", program, "-ldl"], check=True
    )

    def found():
        variables = {**os.environ, "VULKAN_SDK": str(tmp_path)}
        return subprocess.check_output([program], env=variables, text=True).strip()

    assert "brew install molten-vk" in found()
    (tmp_path / "lib").mkdir()
    for preferred in ("lib/libMoltenVK.dylib", "lib/libvulkan.1.dylib"):
        (tmp_path / preferred).symlink_to(loaded("libvulkan.so"))
        assert found() == str(tmp_path / preferred)
