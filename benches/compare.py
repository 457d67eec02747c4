"""Times the rbm command line beside its peers, taking turns so that both meet the same machine.

    pip install -r benches/requirements.txt
    cargo build --release
    python benches/compare.py cd0 pcd gibbs ais study-bs3 study-ls5

rbm's time is that of whole commands, from start-up to the last file, divided by the work in them.
The peers' times are medians of warm calls, with no loading, metrics or saving.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

HERE = Path(__file__).resolve().parent
PCD = "--data mnist --estimator pcd --steps 1 --hidden 500 --batch-size 100 --optimizer sgd"
PLAIN = "--momentum 0 --lr 0.01 --schedule constant --centring none --bias-from-data false"
AIS = "--steps 10000 --samples 0"


def jobs(epochs: int) -> dict[str, tuple[str, float]]:
    """Each job's arguments, and how many of the peers' units of work they hold."""
    return {
        "cd0": (f"train --preset mnist-cd0 --epochs {epochs} --out run", epochs * 60_000 / 1024),
        "pcd": (f"train {PCD} {PLAIN} --weight-std 0.1 --l2 0 --epochs {epochs} --out run", epochs),
        "gibbs": ("sample random.safetensors --count 1000 --steps 1000 --out samples.npy", 1000),
        "ais": (f"eval random.safetensors --data rows.npy {AIS}", 2 * 10_000),
        "study-bs3": ("study --data bs3 --estimator cd --out study", 100_000),
        "study-ls5": ("study --data ls5 --estimator cd --out study", 100_000),
    }


def time_rbm(command: list[str]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        model = {
            "weight": 0.1 * np.random.default_rng(0).standard_normal((784, 500), dtype="f4"),
            "visible_bias": np.zeros(784, "f4"),
            "hidden_bias": np.zeros(500, "f4"),
        }
        save_file(model, Path(folder) / "random.safetensors")
        np.save(Path(folder) / "rows.npy", np.random.default_rng(0).random((100, 784)) < 0.5)
        start = time.perf_counter()
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        return time.perf_counter() - start


def time_peers(job: str, on_gpu: bool) -> dict[str, float]:
    # Settings like these can hold OpenBLAS to an older, slower kernel.
    environment = {key: value for key, value in os.environ.items() if "OPENBLAS" not in key}
    command = [sys.executable, str(HERE / "peers.py"), job, *(["--cuda"] if on_gpu else [])]
    timings: dict[str, float] = json.loads(subprocess.check_output(command, env=environment))
    return timings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="+", choices=jobs(1))
    parser.add_argument("--rbm", type=Path, default=HERE.parent / "target/release/rbm")
    parser.add_argument("--backend", default="ndarray")
    parser.add_argument("--epochs", type=int, default=30)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()

    for job in options.jobs:
        arguments, units = jobs(options.epochs)[job]
        command = [str(options.rbm.resolve()), "--backend", options.backend, *arguments.split()]
        rounds = [
            {"rbm": time_rbm(command) / units, **time_peers(job, options.backend != "ndarray")}
            for _ in range(options.rounds)
        ]
        medians = {name: statistics.median(row[name] for row in rounds) for name in rounds[0]}
        times = ", ".join(f"{name} {1000 * seconds:.3g} ms" for name, seconds in medians.items())
        ours = medians.pop("rbm")
        print(
            f"{job}: {times}; {min(medians.values()) / ours:.2f} times the fastest peer", flush=True
        )


if __name__ == "__main__":
    main()
