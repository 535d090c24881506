"""Time whole runs of the release binary, as ratios to a baseline taken in the same run, from the page cache."""

import argparse
import os
import shlex
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import ports
import seaweedfs
import slow_volume
import torch
import trainers
from inputs import Inputs, Side
from measure import Command, measure, measure_against
from nginx import Server, serving

ROOT = Path(__file__).resolve().parents[2]
STDIFF = os.environ.get("STDIFF", ROOT / "target/release/stdiff")
TORCH_LOOP: Command = [sys.executable, Path(__file__).with_name("torch_loop.py")]
WITH_FEW_OPEN_FILES: Command = ["prlimit", "--nofile=256"]

MANY_TENSORS = 100_000
LATENCY_TENSORS = 10_000
FINGERPRINT_TENSORS = 1_000


@dataclass(frozen=True)
class Case:
    """One row of the table: a command, and the baseline that its time is a multiple of."""

    command: Command
    baseline_name: str
    baseline: Command
    # These are dropped from the page cache before each run.
    cold_files: Sequence[Path] = ()


# A case is built only when it is run, because building it writes its inputs.
Cases = dict[str, Callable[[], Case]]


def main() -> None:
    args = parse_arguments()
    inputs = Inputs(args.folder)
    print("| case | time | of | peak MiB | seconds |")
    print("|---|--:|---|--:|--:|")
    with serving(inputs.folder) as server, ExitStack() as later_servers:
        cases = named_cases(inputs, server, later_servers)
        if args.only:
            cases = {name: build for name, build in cases.items() if name in args.only}
        cases |= peer_cases(inputs, args.peer)

        for name, build in cases.items():
            print_row(name, build(), args.runs)
        if not args.only or "latency" in args.only:
            print_latency(inputs, server)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", metavar="CASE")
    parser.add_argument("--peer", action="append", default=[], help="a command that takes BEFORE AFTER")
    parser.add_argument("--runs", type=int, default=7)
    parser.add_argument("--folder", type=Path, default=ROOT / "target/bench-inputs", help="holds 9 GB of inputs")
    return parser.parse_args()


def named_cases(inputs: Inputs, server: Server, later_servers: ExitStack) -> Cases:
    before = inputs.original(Side.BEFORE)
    after = inputs.original(Side.AFTER)
    return {
        "bf16": lambda: against_cat(before, after),
        "f16": lambda: cast_case(inputs, torch.float16, torch.float16),
        "f32": lambda: cast_case(inputs, torch.float32, torch.float32),
        "f32-f16": lambda: cast_case(inputs, torch.float32, torch.float16),
        "f64": lambda: cast_case(inputs, torch.float64, torch.float64),
        "f8": lambda: cast_case(inputs, torch.float8_e4m3fn, torch.float8_e4m3fn),
        "i8": lambda: against_cat(inputs.small_integers(Side.BEFORE), inputs.small_integers(Side.AFTER)),
        "i32": lambda: against_cat(inputs.integers(Side.BEFORE), inputs.integers(Side.AFTER)),
        "nan": lambda: against_cat(before, inputs.diverged()),
        "transposed": lambda: against_cat(before, inputs.transposed()),
        "cold": lambda: cold_case(before, after),
        "slow-volume": lambda: slow_volume_case(before, after, later_servers),
        "equal": lambda: against_cat(before, inputs.cast(Side.BEFORE, torch.bfloat16)),
        "tolerance": lambda: against_cat(before, after, flags=["--atol", "0.1", "--rtol", "0.1"]),
        "tenfold": lambda: against_cat(inputs.tenfold(Side.BEFORE), inputs.tenfold(Side.AFTER)),
        "many": lambda: against_cat(inputs.many(Side.BEFORE, MANY_TENSORS), inputs.many(Side.AFTER, MANY_TENSORS)),
        "torch-files": lambda: against_cat(inputs.pickled(Side.BEFORE), inputs.pickled(Side.AFTER)),
        "dcp-rows": lambda: distributed_case(inputs, inputs.distributed(trainers.ROWS)),
        "dcp-columns": lambda: distributed_case(inputs, inputs.distributed(trainers.COLUMNS)),
        "dcp-1024": lambda: distributed_case(inputs, inputs.distributed_widely()),
        "Q8_0": lambda: against_cat(before, inputs.gguf("Q8_0")),
        "Q4_K_M": lambda: against_cat(before, inputs.gguf("Q4_K_M")),
        "fp8": lambda: against_cat(before, inputs.quantized("fp8")),
        "gptq": lambda: against_cat(before, inputs.quantized("gptq")),
        "awq": lambda: against_cat(before, inputs.quantized("awq")),
        "explain": lambda: against_plain_run(before, after, ["--explain"]),
        "explain-lora": lambda: against_plain_run(before, inputs.merged(), ["--explain"]),
        "ulps": lambda: against_plain_run(before, after, ["--max-ulps", "2"]),
        "html": lambda: against_plain_run(before, after, ["-o", inputs.folder / "report.html"]),
        "lora": lambda: against_plain_run(before, after, ["--lora", inputs.adapter()]),
        "map-concat": lambda: mapped_case(inputs, before, inputs.ported(Side.AFTER, ports.CONCAT), ports.CONCAT),
        "map-split": lambda: mapped_case(inputs, inputs.ported(Side.BEFORE, ports.SPLIT), after, ports.SPLIT),
        "map-rows": lambda: mapped_case(
            inputs, before, inputs.ported(Side.AFTER, ports.PERMUTED_ROWS), ports.PERMUTED_ROWS
        ),
        "map-transpose": lambda: mapped_case(
            inputs, before, inputs.ported(Side.AFTER, ports.TRANSPOSED), ports.TRANSPOSED
        ),
        "map-transpose-large": lambda: large_transpose_case(inputs),
        "fingerprint": lambda: Case([STDIFF, "fingerprint", after], "cat", ["cat", after]),
        "against-fingerprint": lambda: Case([STDIFF, fingerprint_of(before), after], "cat", ["cat", after]),
        "two-fingerprints": lambda: two_fingerprints_case(inputs),
        "renamed": lambda: renamed_case(inputs),
        "nginx": lambda: against_curl(server.url(before), server.url(after)),
        "s3": lambda: s3_case(before, after, later_servers.enter_context(seaweedfs.serving())),
        "torch-loop": lambda: against_cat(before, after, program=TORCH_LOOP),
    }


def peer_cases(inputs: Inputs, peers: list[str]) -> Cases:
    """A case for each other tool that was given on the command line."""
    before = inputs.original(Side.BEFORE)
    after = inputs.original(Side.AFTER)
    cases: Cases = {}
    for peer in peers:
        program = shlex.split(peer)
        name = Path(program[0]).name
        cases[f"peer {name}"] = partial(against_cat, before, after, program=program)
    return cases


def cast_case(inputs: Inputs, before_dtype: torch.dtype, after_dtype: torch.dtype) -> Case:
    before = inputs.cast(Side.BEFORE, before_dtype)
    after = inputs.cast(Side.AFTER, after_dtype)
    return against_cat(before, after)


def cold_case(before: Path, after: Path) -> Case:
    return Case([STDIFF, before, after], "cold cat", ["cat", before, after], cold_files=[before, after])


def slow_volume_case(before: Path, after: Path, later_servers: ExitStack) -> Case:
    volume = later_servers.enter_context(slow_volume.mounted(before.parent))
    return cold_case(volume / before.name, volume / after.name)


def distributed_case(inputs: Inputs, save: Path) -> Case:
    before = inputs.original(Side.BEFORE)
    command: Command = [*WITH_FEW_OPEN_FILES, STDIFF, before, save]
    return Case(command, "plain run", [*WITH_FEW_OPEN_FILES, STDIFF, before, inputs.original(Side.AFTER)])


def renamed_case(inputs: Inputs) -> Case:
    before = inputs.many(Side.BEFORE, MANY_TENSORS)
    wrapped = inputs.many(Side.AFTER, MANY_TENSORS, prefix="wrapper.")
    after = inputs.many(Side.AFTER, MANY_TENSORS)
    return Case([STDIFF, before, wrapped], "equal names", [STDIFF, before, after])


def fingerprint_of(checkpoint: Path) -> Path:
    path = checkpoint.with_name(f"{checkpoint.name}.fingerprint")
    subprocess.run([STDIFF, "fingerprint", checkpoint, "-o", path], check=True)
    return path


def two_fingerprints_case(inputs: Inputs) -> Case:
    before = fingerprint_of(inputs.many(Side.BEFORE, FINGERPRINT_TENSORS))
    after = fingerprint_of(inputs.many(Side.AFTER, FINGERPRINT_TENSORS))
    return Case([STDIFF, before, after], "inspect", [STDIFF, "inspect", after])


def mapped_case(inputs: Inputs, before: Path, after: Path, port: ports.Port) -> Case:
    plain_run = [STDIFF, inputs.original(Side.BEFORE), inputs.original(Side.AFTER)]
    return Case([STDIFF, before, after, "--policy", inputs.policy(port)], "plain run", plain_run)


def large_transpose_case(inputs: Inputs) -> Case:
    before = inputs.large(Side.BEFORE)
    transposed = inputs.large(Side.AFTER, ports.TRANSPOSED)
    command = [STDIFF, before, transposed, "--policy", inputs.policy(ports.TRANSPOSED)]
    return Case(command, "plain run", [STDIFF, before, inputs.large(Side.AFTER)])


def against_cat(before: Path, after: Path, flags: Command = (), program: Command = (STDIFF,)) -> Case:
    cat: Command = ["cat", *files_of(before), *files_of(after)]
    return Case([*program, before, after, *flags], "cat", cat)


def files_of(checkpoint: Path) -> list[Path]:
    if checkpoint.is_dir():
        return sorted(checkpoint.iterdir())
    return [checkpoint]


def against_plain_run(before: Path, after: Path, flags: Command) -> Case:
    plain_run = [STDIFF, before, after]
    return Case([*plain_run, *flags], "plain run", plain_run)


def against_curl(before_url: str, after_url: str) -> Case:
    curl = ["curl", "-sf", "-o", os.devnull, before_url, "-o", os.devnull, after_url]
    return Case([STDIFF, before_url, after_url], "curl", curl)


def s3_case(before: Path, after: Path, bucket: seaweedfs.Bucket) -> Case:
    command = bucket.connected([STDIFF, bucket.upload(before), bucket.upload(after)])
    return Case(command, "curl", bucket.download([before, after]))


def print_row(name: str, case: Case, runs: int) -> None:
    # Inputs that were just written must not be flushed to disk during a timed run.
    os.sync()
    cost = measure_against(case.baseline, case.command, runs, case.cold_files)
    cells = [name, f"{cost.ratio:.2f}×", case.baseline_name, f"{cost.peak_mib:.0f}", f"{cost.seconds:.2f}"]
    print("|", " | ".join(cells), "|", flush=True)


def print_latency(inputs: Inputs, server: Server) -> None:
    """Show that small tensors do not each cost a round trip."""
    before = inputs.many(Side.BEFORE, LATENCY_TENSORS)
    after = inputs.many(Side.AFTER, LATENCY_TENSORS)
    cost = measure([STDIFF, before, server.slow_url(after)])
    print()
    print(f"{LATENCY_TENSORS:,} small tensors, 50 ms a reply: {server.slow_requests()} requests, {cost.seconds:.2f} s")


if __name__ == "__main__":
    main()
