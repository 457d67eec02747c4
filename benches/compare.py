"""Times rbm beside its peers, taking turns so that both meet the same machine.

    pip install -r benches/requirements.txt
    python benches/compare.py [SECTION]... [--backend NAME]

"Library" and the peers are medians of warm calls. "Command" is a whole command, from start-up to its
last file, divided by the work in it. It needs Linux, to hold each side to some of the cores.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from cells import SECTIONS, Cell, rows

ROOT = Path(__file__).resolve().parent.parent
# Such settings can hold OpenBLAS to an older, slower kernel.
ENVIRONMENT = {key: value for key, value in os.environ.items() if "OPENBLAS" not in key}
COMMANDS = [
    "--version",
    "data mnist --out rows.npy",
    "train --data rows.npy --epochs 1 --steps 1 --out run",
    "train --data bs3 --out small",
    "info run",
    "export run --out model.safetensors",
    "sample run --out samples.png",
    "transform run --data mnist-test --out hidden.npy",
    "impute run --data mnist-test --mask mask.npy --steps 20 --out filled.npy",
    "eval small",
    "eval run --data mnist-test --steps 1000",
]


def build(backend: str) -> dict[str, str]:
    """The paths of the command and of the library's timer, in a plain release build."""
    command = f"cargo build --release --bin rbm --bench library --features {backend}"
    output = subprocess.check_output([*command.split(), "--message-format", "json"], cwd=ROOT)
    built = [json.loads(line) for line in output.splitlines()]
    paths = {row["target"]["name"]: row["executable"] for row in built if row.get("executable")}
    # A closure that is not inlined loses the instruction set, and calls out for each operation.
    if b"__fearless_simd_kernel" in Path(paths["rbm"]).read_bytes():
        sys.exit("a SIMD operation was not inlined: look for callers of __fearless_simd_kernel")
    return paths


def on_cores(count: int) -> Callable[[], None]:
    return lambda: os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: count or None])


def run(command: list[str], folder: Path, threads: int = 0) -> tuple[float, bytes]:
    start = time.perf_counter()
    output = subprocess.run(
        command, cwd=folder, check=True, capture_output=True, preexec_fn=on_cores(threads)
    )
    return time.perf_counter() - start, output.stdout


@cache
def peers_process(threads: int, on_gpu: bool) -> subprocess.Popen[str]:
    command, pipe = [sys.executable, str(ROOT / "benches/peers.py")], subprocess.PIPE
    return subprocess.Popen(
        command + ["--cuda"] * on_gpu,
        stdin=pipe,
        stdout=pipe,
        env=ENVIRONMENT,
        text=True,
        preexec_fn=on_cores(threads),  # noqa: PLW1509
    )


@cache
def time_peers(cell: Cell, on_gpu: bool, _round: int) -> dict[str, float]:
    process = peers_process(cell.threads, on_gpu)
    assert process.stdin and process.stdout
    print(json.dumps(asdict(cell)), file=process.stdin, flush=True)
    return dict(json.loads(process.stdout.readline()))


def settings(cell: Cell) -> dict[str, object]:
    """The peers' model and optimizer. Biases start at the data's, so chains are as dense as it is."""
    is_cd0 = cell.estimator == "belief"
    return {
        "data": cell.data if cell.data in ("mnist", "bs3", "ls5") else "rows.npy",
        "units": cell.units,
        "estimator": cell.estimator,
        "steps": int(not is_cd0),
        "hidden": cell.hidden,
        "hidden_bias": not is_cd0,
        "centring": "visible" if is_cd0 else "none",
        "bias_from_data": cell.data[0].isdigit(),
        "weight_std": 0.1 if cell.data == "mnist" else 0.01,
        "weight_decay": 0.0,
        "optimizer": cell.optimizer,
        "momentum": 0.0,
        "lr": 0.001 if cell.optimizer == "adam" else 0.01,
        "schedule": "constant",
        "batch_size": cell.batch,
    }


def command_for(cell: Cell, folder: Path, units: float) -> tuple[str, float]:
    """A command with about this many units of work, and how many it has."""
    count = max(round(units), 20)
    if cell.job == "study":
        return f"study --data {cell.data} --estimator cd --epochs 100000 --out study", 100_000
    if cell.job == "update":
        each = len(rows(cell)) / cell.batch
        epochs = 300 if cell in SECTIONS["headline"][:1] else max(round(units / each), 1)
        return f"train --config run.toml --epochs {epochs} --out run", epochs * each
    w = 0.1 * np.random.default_rng(0).standard_normal((cell.visible, cell.hidden), dtype="f4")
    model = {"weight": w, "visible_bias": 0 * w[:, 0], "hidden_bias": 0 * w[0]}
    variance = {"variance": np.ones(cell.visible, "f4")} if cell.units == "gaussian" else {}
    save_file(model | variance, folder / "m.safetensors", {"units": cell.units})
    if cell.job == "sweep":
        return f"sample m.safetensors --count {cell.batch} --steps {count} --out s.npy", count
    np.save(folder / "rows.npy", rows(cell)[:100])
    return f"eval m.safetensors --data rows.npy --steps {count // 2} --samples 0", count


def time_cell(
    cell: Cell, built: dict[str, str], options: argparse.Namespace, turn: int
) -> dict[str, float]:
    # Dense products take as long whatever share is on.
    alike = replace(cell, data="0.5") if cell.data[0].isdigit() else cell
    times = dict(time_peers(alike, options.backend != "ndarray", turn))
    fastest = min(times.values())
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        toml = "\n".join(f"{key} = {json.dumps(value)}" for key, value in settings(cell).items())
        (folder / "run.toml").write_text(toml)
        np.save(folder / "rows.npy", rows(cell))
        if cell.job != "study":
            timer = [built["library"], options.backend, cell.job, toml]
            times["library"] = float(run(timer, folder, cell.threads)[1])
        if options.work > 0 or cell.job == "study":
            line, units = command_for(cell, folder, options.work / fastest)
            command = [built["rbm"], "--backend", options.backend, *line.split()]
            times["command"] = run(command, folder, cell.threads)[0] / units
    return times


def report(cell: Cell, rounds: list[dict[str, float]]) -> str:
    times = {name: statistics.median(row[name] for row in rounds) for name in rounds[0]}
    ours = {name: times.pop(name) for name in ("library", "command") if name in times}
    fastest = min(times.values())
    mine = [f"{name} {1e3 * own:.3g} ms ({fastest / own:.2f}×)" for name, own in ours.items()]
    theirs = [f"{name} {1e3 * own:.3g} ms" for name, own in times.items()]
    return f"{cell}: {', '.join(mine)}; {', '.join(theirs)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=", ".join([*SECTIONS, "commands"]))
    parser.add_argument("--backend", default="ndarray", choices=["ndarray", "wgpu", "cuda"])
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--match", default="", help="only the cells whose line has this text")
    parser.add_argument(
        "--work", type=float, default=20, help="the peer's seconds in a command, or 0 for none"
    )
    options = parser.parse_args()
    on_cpu = [name for name in [*SECTIONS, "commands"] if name != "gpu"]
    built = build(options.backend)

    for section in options.sections or (on_cpu if options.backend == "ndarray" else ["gpu"]):
        print(f"# {section}", flush=True)
        if section == "commands":
            with tempfile.TemporaryDirectory() as name:
                np.save(Path(name) / "mask.npy", np.arange(784)[None] >= 392)
                for line in COMMANDS:
                    command = [built["rbm"], "--backend", options.backend, *line.split()]
                    print(f"rbm {line}: {run(command, Path(name))[0]:.3g} s", flush=True)
            continue
        for cell in (cell for cell in SECTIONS[section] if options.match in str(cell)):
            rounds = [time_cell(cell, built, options, turn) for turn in range(options.rounds)]
            print(report(cell, rounds), flush=True)


if __name__ == "__main__":
    main()
