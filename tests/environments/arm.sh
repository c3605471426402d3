#!/usr/bin/env bash
# Run Python for 64-bit Arm on Debian 12 for x86-64, under Debian's qemu-user. It needs micromamba.
# The arguments are Python's.
#     QEMU_CPU=neoverse-n1 tests/environments/arm.sh -m pytest tests/models/test_int8.py
# QEMU_CPU is `max` (with i8mm), `neoverse-n1` (the dot product only) or `cortex-a72` (neither).
set -euo pipefail
project=$(cd "$(dirname "$0")/../.." && pwd)
root=${ARM_ROOT:-$HOME/.cache/whisperapp/arm}

if [ ! -x "$root/python/bin/python3.14" ]; then
    # apt gets a state of its own, so the machine's packages are not touched.
    mkdir -p "$root"/apt/{lists,archives}/partial
    apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
        -o Dir::State="$root/apt" -o Dir::State::status=/dev/null -o Dir::Cache="$root/apt")
    "${apt[@]}" update
    "${apt[@]}" install --download-only --no-install-recommends libc6 libstdc++6 libgomp1
    for package in "$root"/apt/archives/*.deb; do dpkg -x "$package" "$root"; done
    micromamba create -qy -p "$root/python" --platform linux-aarch64 -c conda-forge python=3.14
fi

if [ ! -d "$root/site" ]; then
    # The web page's packages are left out, and so is torch's CUDA build, which later versions are on Arm too.
    mapfile -t needed < <(python3 -c 'import sys, tomllib
print(*tomllib.load(sys.stdin.buffer)["project"]["dependencies"], sep="\n")' <"$project/pyproject.toml" | grep -v gradio)
    python3 -m pip install -q --no-compile --target "$root/site" --python-version 3.14 --only-binary :all: \
        --platform=manylinux{2014,_2_{17,24,26,27,28}}_aarch64 \
        "${needed[@]}" 'torch==2.10.*' 'torchaudio==2.10.*' pytest jiwer
fi

export QEMU_CPU=${QEMU_CPU:-max} PYTHONPATH=$project:$root/site NUMBA_CACHE_DIR=$root/numba
exec qemu-aarch64 -L "$root" "$root/python/bin/python3.14" "$@"
