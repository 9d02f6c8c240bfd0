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


@triton.jit
def scaled_product(a, a_scales, b, b_scales, result, SIZE: tl.constexpr):
    """The rows of `a`, in fp8, by those of `b`, in fp4. Each row has 128 elements in four blocks."""
    row = tl.arange(0, SIZE)[:, None]
    blocks = row * 4 + tl.arange(0, 4)
    left, right = tl.load(a + row * 128 + tl.arange(0, 128)), tl.load(b + row * 64 + tl.arange(0, 64))
    product = tl.dot_scaled(left, tl.load(a_scales + blocks), "e4m3", right.T, tl.load(b_scales + blocks), "e2m1")
    tl.store(result + row * SIZE + tl.arange(0, SIZE), product)


@pytest.fixture(autouse=True)
def installed(tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "cache"))
    wavec_triton.install()
    yield
    wavec_triton.uninstall()


def compile_softmax(cpu, lanes):
    signature = {"source": "*fp32", "result": "*fp32", "columns": "i32", "BLOCK": "constexpr"}
    return triton.compile(ASTSource(softmax, signature, {"BLOCK": 256}), GPUTarget("hip", cpu, lanes))


def emulate(folder, kernel, groups, lanes, arguments):
    """Triton's kernels end in two pointers of its own."""
    (folder / "k.hsaco").write_bytes(kernel.asm["hsaco"])
    (folder / "k.toml").write_text(f"""
        kernel = "{kernel.metadata.name}"
        groups = [{groups}, 1, 1]
        group_size = [{kernel.metadata.num_warps * lanes}, 1, 1]
        dynamic_lds = {kernel.metadata.shared}
        args = [{arguments}, {{ u64 = 0 }}, {{ u64 = 0 }}]""")
    subprocess.run([os.environ.get("WAVEC", "wavec"), "run", "k.hsaco", "k.toml"], cwd=folder, check=True)


@pytest.mark.parametrize(("cpu", "lanes"), [("gfx942", 64), ("gfx1100", 32), ("gfx1201", 32)])
def test_softmax_gives_numpys_result(tmp_path, cpu, lanes):
    kernel = compile_softmax(cpu, lanes)
    source = np.random.default_rng(1).standard_normal((ROWS, COLUMNS), np.float32)
    np.save(tmp_path / "source.npy", source)
    np.save(tmp_path / "expected.npy", np.exp(source) / np.exp(source).sum(axis=1, keepdims=True))
    arguments = f"""{{ buffer = "source.npy" }},
        {{ buffer = "source.npy", expect = "expected.npy", rtol = 1e-5, atol = 1e-7 }}, {{ i32 = {COLUMNS} }}"""
    emulate(tmp_path, kernel, ROWS, lanes, arguments)


@pytest.mark.parametrize("tile", [16, 32])
def test_a_product_of_scaled_blocks_gives_numpys_result(tmp_path, tile):
    size = 64
    pointers = {name: "*u8" for name in ["a", "a_scales", "b", "b_scales"]}
    source = ASTSource(scaled_product, {**pointers, "result": "*fp32", "SIZE": "constexpr"}, {"SIZE": size})
    kernel = triton.compile(source, GPUTarget("hip", "gfx950", 64), {"matrix_instr_nonkdim": tile})
    assert f"v_mfma_scale_f32_{tile}x{tile}" in kernel.asm["amdgcn"]
    random = np.random.default_rng(2)
    a, b = random.integers(0x20, 0x48, (size, 128), np.uint8), random.integers(0, 256, (size, 64), np.uint8)
    a_scales, b_scales = random.integers(124, 130, (2, size, 4), np.uint8)
    fp8 = (1 + a % 8 / 8) * 2.0 ** (a // 8 - 7.0)
    fp4 = np.outer([1, -1], [0, 0.5, 1, 1.5, 2, 3, 4, 6]).ravel()[np.dstack([b % 16, b // 16]).reshape(size, 128)]
    left, right = (x * 2.0 ** (scales.repeat(32, axis=1) - 127.0) for x, scales in [(fp8, a_scales), (fp4, b_scales)])
    for name, array in [*zip(pointers, [a, a_scales, b, b_scales]), ("expected", np.float32(left @ right.T))]:
        np.save(tmp_path / f"{name}.npy", array)
    np.save(tmp_path / "result.npy", np.zeros((size, size), np.float32))
    arguments = "".join(f'{{ buffer = "{name}.npy" }}, ' for name in pointers)
    emulate(tmp_path, kernel, 1, 64, arguments + '{ buffer = "result.npy", expect = "expected.npy", atol = 1e-3 }')


def test_the_cache_keeps_the_two_back_ends_apart():
    ours = compile_softmax("gfx942", 64).asm["hsaco"]
    wavec_triton.uninstall()
    assert compile_softmax("gfx942", 64).asm["hsaco"] != ours


def test_a_refusal_carries_its_message():
    wavec_triton.install(flags=["--unroll", "none"])
    with pytest.raises(wavec_triton.CompileError, match="--unroll"):
        compile_softmax("gfx942", 64)
