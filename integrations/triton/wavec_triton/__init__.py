"""Makes Triton compile its AMD GPU kernels with wavec, from the LLVM IR on."""

import hashlib
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from triton import knobs

__all__ = ["CompileError", "install", "uninstall"]

Metadata = dict[str, Any]
Stages = dict[str, Callable[[Any, Metadata], Any]]

_KERNEL = re.compile(r"^define [^@]*\bamdgpu_kernel [^@]*@([\w.$]+)", re.MULTILINE)


class CompileError(RuntimeError):
    """wavec refused a kernel. The message has its diagnostics."""


class _Hook:
    """Triton calls it without arguments for a cache key, and with them to let it change the stages."""

    def __init__(self, program: str, flags: Sequence[str], previous: Callable[..., Any] | None) -> None:
        self.program, self.flags, self.previous = program, list(flags), previous
        self.key = f"wavec-{hashlib.sha256(Path(program).read_bytes()).hexdigest()}-{self.flags}"

    def __call__(self, *arguments: Any) -> tuple[str, str] | None:
        earlier = self.previous(*arguments) if self.previous else None
        if not arguments:
            key = self.key + (earlier[0] if earlier else "")
            return key, hashlib.sha256(key.encode()).hexdigest()
        _, stages, options, *_ = arguments
        if "hsaco" in stages:
            self._replace_stages(stages, options)
        return None

    def _replace_stages(self, stages: Stages, options: Any) -> None:
        # Triton hands each stage only the result of the one before, and wavec links from the IR.
        ir_of_listing: dict[str, str] = {}

        def make_listing(ir: str, metadata: Metadata) -> str:
            kernels = _KERNEL.findall(ir)
            if len(kernels) != 1:
                raise CompileError(f"expected one kernel in the IR, found {len(kernels)}")
            metadata["name"] = kernels[0]
            listing = self._build(ir, options, "asm").decode()
            ir_of_listing[listing] = ir
            return listing

        assemble = stages["hsaco"]

        def make_code_object(listing: str, metadata: Metadata) -> Any:
            ir = ir_of_listing.get(listing)
            # A listing that the user has overridden goes to Triton's own assembler.
            return assemble(listing, metadata) if ir is None else self._build(ir, options, "hsaco")

        stages["amdgcn"], stages["hsaco"] = make_listing, make_code_object

    def _build(self, ir: str, options: Any, emit: str) -> bytes:
        command = [self.program, "build", "-", "--mcpu", options.arch, "--wave", str(options.warp_size)]
        command += ["--fp-contract"] if options.enable_fp_fusion else []
        command += [*self.flags, "--emit", emit, "-o", "-"]
        result = subprocess.run(command, input=ir.encode(), capture_output=True, check=False)
        if result.returncode:
            raise CompileError(result.stderr.decode(errors="replace"))
        return result.stdout


def install(program: str | os.PathLike[str] | None = None, flags: Sequence[str] = ()) -> None:
    """Compile later AMD kernels with `program` (default: $WAVEC, or `wavec` on the path) and these build flags."""
    name = os.fspath(program or os.environ.get("WAVEC", "wavec"))
    if not (path := shutil.which(name)):
        raise FileNotFoundError(f"cannot find the program {name}")
    uninstall()
    knobs.runtime.add_stages_inspection_hook = _Hook(path, flags, knobs.runtime.add_stages_inspection_hook)


def uninstall() -> None:
    """Go back to Triton's own back end."""
    if isinstance(hook := knobs.runtime.add_stages_inspection_hook, _Hook):
        knobs.runtime.add_stages_inspection_hook = hook.previous
