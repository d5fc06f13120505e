"""The guide's programs and the example run."""

import os
import re
import runpy
import subprocess
import sys
from unittest import mock

import pytest
import torch

from programs import ROOT


def run_program(world, path):
    with mock.patch("torch.distributed.init_process_group"):
        runpy.run_path(path)


def test_the_guide(pool, tmp_path):
    text = (ROOT / "docs/guide/distributed.md").read_text(encoding="utf-8")
    blocks = re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    assert blocks
    assert all("assert" in each for each in blocks)
    (script := tmp_path / "program.py").write_text("\n".join(blocks), encoding="utf-8")
    pool.run(run_program, 4, "sim", str(script))


@pytest.mark.slow
def test_torchrun_starts_the_example():
    ranks, transport = (1, "nccl") if torch.cuda.is_available() else (2, "gloo")
    command = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={ranks}"]
    command += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    result = subprocess.run(
        [*command, ROOT / "examples/distributed/train.py"],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == 0, result.stderr
    assert f"over {transport} match the unsharded model" in result.stdout
    assert "16 of 16 guesses are right" in result.stdout
