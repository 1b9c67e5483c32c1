# Sourced by the other tools. Installs what is missing and rebuilds what has changed.
#
# GCOPS_TOOLCHAIN=conda or system overrides the choice of where glslang and lavapipe come from.
# shellcheck shell=bash

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/.venv
toolchain=$root/.toolchain
build=$root/build

conda_packages=(mesa-lavapipe libvulkan-loader libvulkan-headers glslang spirv-tools
    vulkan-validation-layers fmt)
apt_packages=(mesa-vulkan-drivers libvulkan-dev glslang-tools spirv-tools vulkan-validationlayers
    libfmt-dev)

say() { echo "gcops: $*" >&2; }
have() { command -v "$1" >/dev/null; }
conda_program() { command -v micromamba || command -v mamba || command -v conda; }

apt_install() {
    if ! have apt-get; then
        say "install your system's equivalents of these Debian packages, then run again with"
        say "GCOPS_TOOLCHAIN=none: $*"
        return 1
    fi
    local missing=() package as_root=()
    for package; do
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q ' installed' ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    say "installing ${missing[*]}"
    ((EUID == 0)) || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq "${missing[@]}" >/dev/null
}

install_toolchain() {
    local kind=${GCOPS_TOOLCHAIN:-$(conda_program >/dev/null && echo conda || echo system)}
    have c++ || apt_install g++
    python3 -c 'import ensurepip, os, sysconfig
assert os.path.exists(sysconfig.get_path("include") + "/Python.h")' 2>/dev/null ||
        apt_install python3-venv python3-dev
    case $kind in
    conda)
        [[ -x $toolchain/bin/glslang ]] && return
        say "installing glslang, lavapipe and the validation layer into .toolchain/"
        rm -rf "$toolchain"
        "$(conda_program)" create --yes --quiet --prefix "$toolchain" --override-channels \
            --channel conda-forge "${conda_packages[@]}"
        ;;
    system) apt_install "${apt_packages[@]}" ;;
    none) ;;
    *) say "GCOPS_TOOLCHAIN is conda, system or none, not '$kind'" && return 2 ;;
    esac
}

pip_install() {
    if have uv; then
        uv pip install --quiet --python "$venv/bin/python" "$@"
    else
        "$venv/bin/python" -m pip install --quiet --disable-pip-version-check "$@"
    fi
}

project_field() {
    "$venv/bin/python" -c "import tomllib
project = tomllib.load(open('pyproject.toml', 'rb'))
print($1)"
}

site_packages() { "$venv/bin/python" -c 'import sysconfig; print(sysconfig.get_path("platlib"))'; }

install_project() {
    install_toolchain
    say "setting up .venv/ and building; the first time takes a few minutes"
    [[ -x $venv/bin/pip ]] || python3 -m venv "$venv"
    if [[ -d $toolchain ]]; then
        cp tools/gcops_toolchain.py "$(site_packages)"
        echo "import gcops_toolchain; gcops_toolchain.activate('$toolchain')" \
            >"$(site_packages)/gcops_toolchain.pth"
    fi
    local requirements
    mapfile -t requirements < <(project_field "*project['build-system']['requires'], sep='\n'")
    pip_install cmake ninja "${requirements[@]}"
    CMAKE_PREFIX_PATH=$toolchain${CMAKE_PREFIX_PATH:+:$CMAKE_PREFIX_PATH} pip_install \
        --no-build-isolation --config-settings "build-dir=$build" \
        --editable ".[$(project_field "*project['project']['optional-dependencies'], sep=','")]"
}

rebuild() {
    cmake --build "$build" >"$build/log" 2>&1 || { cat "$build/log" >&2 && return 1; }
    cmake --install "$build" --prefix "$(site_packages)" >/dev/null
}

# refresh STAMP ACTION SOURCE...: runs ACTION unless STAMP is newer than everything under SOURCE.
refresh() {
    local stamp=$1 action=$2
    shift 2
    [[ -e $stamp && -z $(find "$@" -newer "$stamp" -print -quit) ]] && return
    touch "$build/started" # so that an edit made during the action counts next time
    "$action"
    mv "$build/started" "$stamp"
}

unset PYTHONDONTWRITEBYTECODE # else every start compiles NumPy anew
export PATH=$venv/bin:$PATH
mkdir -p "$build"
(
    cd "$root"
    ! have flock || flock 9
    [[ -e $build/build.ninja ]] || rm -f "$venv/installed"
    refresh "$venv/installed" install_project pyproject.toml tools/gcops_toolchain.py
    refresh "$build/built" rebuild CMakeLists.txt cmake shaders gcops/runtime/native
) >&2 9>"$build/lock"
