#!/usr/bin/env bash
# Creates .venv with the development packages, and with those that this machine lacks or can use.
set -euo pipefail
cd "$(dirname "$0")/.."

packages=(-r requirements-dev.txt)

cuda=$(nvidia-smi 2>/dev/null | sed -n 's/.*CUDA Version: \([0-9]*\).*/\1/p' || true)
if [[ -n $cuda ]]; then
  # The demo and the GPU tests need arrays on the GPU.
  packages+=("cupy-cuda${cuda}x==14.2.0" "cuda-toolkit[cudart,nvrtc]==$cuda.*")
fi

# An existing one is kept: the python3 on the PATH may no longer be the one that made it.
.venv/bin/python -m pip --version &>/dev/null || python3 -m venv --clear .venv
.venv/bin/python -m pip install --quiet --disable-pip-version-check "${packages[@]}"

# The package is imported from the checkout, and its binding from the build.
site_packages=$(.venv/bin/python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
echo "$PWD/python" >"$site_packages/tilefold.pth"
# This is how torch.compile finds its back end "tilefold".
metadata=$site_packages/tilefold_checkout-0.dist-info
mkdir -p "$metadata"
printf 'Metadata-Version: 2.1\nName: tilefold-checkout\nVersion: 0\n' >"$metadata/METADATA"
printf '[torch_dynamo_backends]\ntilefold = tilefold.torch:backend\n' >"$metadata/entry_points.txt"
ln -sfn ../../build/lib/libtilefold.so python/tilefold/_native.abi3.so
