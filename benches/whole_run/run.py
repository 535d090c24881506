"""Time whole runs of the release binary, as ratios to a baseline taken in the same run, from the page cache."""

import argparse
import os
import shlex
import statistics
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from inputs import Inputs
from nginx import serving

ROOT = Path(__file__).resolve().parents[2]
STDIFF = os.environ.get("STDIFF", ROOT / "target/release/stdiff")
Command = Sequence[str | Path]
# The command, the baseline's name, and the baseline.
Case = tuple[Command, str, Command]

# A child's peak memory starts at its parent's, so a small process launches it.
LAUNCHER = """
import os, sys, time
started = time.perf_counter()
silence = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_WRONLY, 0) for stream in (1, 2)]
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=silence), 0)
print(time.perf_counter() - started, usage.ru_maxrss / 1024, os.waitstatus_to_exitcode(status))
"""


def measure(command: Command) -> tuple[float, float]:
    """Seconds and peak MiB."""
    output = subprocess.check_output([sys.executable, "-S", "-c", LAUNCHER, *map(str, command)])
    seconds, mib, code = map(float, output.split())
    if code not in (0, 1):
        sys.exit(f"{command} exited {code}")
    return seconds, mib


def beside_cat(*paths: Path, flags: Command = (), program: Command = (STDIFF,)) -> Case:
    files = [file for path in paths for file in (sorted(path.iterdir()) if path.is_dir() else [path])]
    return [*program, *paths, *flags], "cat", ["cat", *files]


def cases(files: Inputs, url: str, peers: list[str]) -> dict[str, Callable[[], Case]]:
    a, b = files.original(0), files.original(1)
    urls = [f"{url}/{path.name}" for path in (a, b)]

    def beside_plain(*flags: str | Path) -> Case:
        return [STDIFF, a, b, *flags], "plain run", [STDIFF, a, b]

    def many(prefix: str = "") -> list[Path]:
        return [files.many(100_000, 0), files.many(100_000, 1, prefix)]

    found: dict[str, Callable[[], Case]] = {
        "bf16": lambda: beside_cat(a, b),
        "f16": lambda: beside_cat(files.cast(0, torch.half), files.cast(1, torch.half)),
        "f32": lambda: beside_cat(files.cast(0, torch.float), files.cast(1, torch.float)),
        "f32-f16": lambda: beside_cat(files.cast(0, torch.float), files.cast(1, torch.half)),
        "equal": lambda: beside_cat(a, files.cast(0, torch.bfloat16)),
        "tolerance": lambda: beside_cat(a, b, flags=["--atol", "0.1", "--rtol", "0.1"]),
        "tenfold": lambda: beside_cat(files.tenfold(0), files.tenfold(1)),
        "many": lambda: beside_cat(*many()),
        "torch-files": lambda: beside_cat(files.pickled(0), files.pickled(1)),
        "Q8_0": lambda: beside_cat(a, files.gguf("Q8_0")),
        "Q4_K_M": lambda: beside_cat(a, files.gguf("Q4_K_M")),
        "fp8": lambda: beside_cat(a, files.quantized("fp8")),
        "gptq": lambda: beside_cat(a, files.quantized("gptq")),
        "awq": lambda: beside_cat(a, files.quantized("awq")),
        "explain": lambda: beside_plain("--explain"),
        "html": lambda: beside_plain("-o", files.folder / "report.html"),
        "lora": lambda: beside_plain("--lora", files.adapter()),
        "renamed": lambda: ([STDIFF, *many("wrapper.")], "equal names", [STDIFF, *many()]),
        "nginx": lambda: ([STDIFF, *urls], "curl", ["curl", "-sf", *(x for u in urls for x in ("-o", os.devnull, u))]),
        "torch-loop": lambda: beside_cat(a, b, program=[sys.executable, Path(__file__).with_name("torch_loop.py")]),
    }

    def peer_case(peer: str) -> Callable[[], Case]:
        return lambda: beside_cat(a, b, program=shlex.split(peer))

    return found | {f"peer {Path(shlex.split(peer)[0]).name}": peer_case(peer) for peer in peers}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", metavar="CASE")
    parser.add_argument("--peer", action="append", default=[], help="a command that takes BEFORE AFTER")
    parser.add_argument("--runs", type=int, default=7)
    parser.add_argument("--folder", type=Path, default=ROOT / "target/bench-inputs", help="holds 9 GB of inputs")
    args = parser.parse_args()
    files = Inputs(args.folder)
    print("| case | time | of | peak MiB | seconds |\n|---|--:|---|--:|--:|")
    with serving(files.folder) as (url, log):
        for name, case in cases(files, url, args.peer).items():
            if args.only and name not in args.only and not name.startswith("peer"):
                continue
            command, title, baseline = case()
            os.sync()
            runs = [(measure(baseline)[0], *measure(command)) for _ in range(args.runs + 1)][1:]
            ratio, seconds = statistics.median(r[1] / r[0] for r in runs), statistics.median(r[1] for r in runs)
            print(f"| {name} | {ratio:.2f}× | {title} | {max(r[2] for r in runs):.0f} | {seconds:.2f} |", flush=True)
        if not args.only or "latency" in args.only:
            seconds, _ = measure([STDIFF, files.many(10_000, 0), f"{url}/slow/{files.many(10_000, 1).name}"])
            print(
                f"\n10,000 small tensors, 50 ms a reply: {len(log.read_text().splitlines())} requests, {seconds:.2f} s"
            )


if __name__ == "__main__":
    main()
