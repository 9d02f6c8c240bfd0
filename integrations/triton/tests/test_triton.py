"""Compiles with real Triton, ahead of time, and runs the result on wavec's emulator."""

import os
import subprocess

import numpy as np
import pytest
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

import wavec_triton

ROWS, COLUMNS = 3, 200


@triton.jit
def softmax(source, result, columns, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    at, live = tl.program_id(0) * columns + column, column < columns
    row = tl.load(source + at, live, other=-float("inf"))
    weights = tl.exp(row - tl.max(row))
    tl.store(result + at, weights / tl.sum(weights), live)


@pytest.fixture(autouse=True)
def installed(tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "cache"))
    wavec_triton.install()
    yield
    wavec_triton.uninstall()


def compile_softmax(cpu, lanes):
    signature = {"source": "*fp32", "result": "*fp32", "columns": "i32", "BLOCK": "constexpr"}
    return triton.compile(ASTSource(softmax, signature, {"BLOCK": 256}), GPUTarget("hip", cpu, lanes))


@pytest.mark.parametrize(("cpu", "lanes"), [("gfx942", 64), ("gfx1100", 32), ("gfx1201", 32)])
def test_softmax_gives_numpys_result(tmp_path, cpu, lanes):
    kernel = compile_softmax(cpu, lanes)
    source = np.random.default_rng(1).standard_normal((ROWS, COLUMNS), np.float32)
    np.save(tmp_path / "source.npy", source)
    np.save(tmp_path / "expected.npy", np.exp(source) / np.exp(source).sum(axis=1, keepdims=True))
    (tmp_path / "k.hsaco").write_bytes(kernel.asm["hsaco"])
    (tmp_path / "k.toml").write_text(f"""
        kernel = "{kernel.metadata.name}"
        groups = [{ROWS}, 1, 1]
        group_size = [{kernel.metadata.num_warps * lanes}, 1, 1]
        dynamic_lds = {kernel.metadata.shared}
        args = [
          {{ buffer = "source.npy" }},
          {{ buffer = "source.npy", expect = "expected.npy", rtol = 1e-5, atol = 1e-7 }},
          {{ i32 = {COLUMNS} }}, {{ u64 = 0 }}, {{ u64 = 0 }},
        ]""")
    subprocess.run([os.environ.get("WAVEC", "wavec"), "run", "k.hsaco", "k.toml"], cwd=tmp_path, check=True)


def test_the_cache_keeps_the_two_back_ends_apart():
    ours = compile_softmax("gfx942", 64).asm["hsaco"]
    wavec_triton.uninstall()
    assert compile_softmax("gfx942", 64).asm["hsaco"] != ours


def test_a_refusal_carries_its_message():
    wavec_triton.install(flags=["--unroll", "none"])
    with pytest.raises(wavec_triton.CompileError, match="--unroll"):
        compile_softmax("gfx942", 64)
