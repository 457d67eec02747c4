"""The pieces of work that the benchmark times, and their data."""

import gzip
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

Array = Any
STATES = 21
RUNGS = 10


@dataclass(frozen=True)
class Cell:
    """An `update`, a Gibbs `sweep`, a step to `anneal`, or an epoch of a `study`."""

    job: str = "update"
    visible: int = 784
    hidden: int = 500
    batch: int = 100
    data: str = "mnist"  # Or a built-in set, the share that is on, "categorical" or "gaussian".
    estimator: str = "pcd"
    optimizer: str = "sgd"
    threads: int = 0  # All.

    @property
    def units(self) -> str:
        if self.data in ("categorical", "gaussian"):
            return self.data
        return "spin" if self.estimator == "belief" else "binary"

    def __str__(self) -> str:
        what = f"{self.estimator} {self.optimizer}" if self.job == "update" else self.job
        size = f"{self.visible} × {self.hidden}, {self.batch} rows"
        return f"{what}, {size}, {self.data}" + f", {self.threads} thread" * (self.threads == 1)


CD0 = Cell(hidden=512, batch=1024, estimator="belief", optimizer="adam")
SHAPES = [(9, 27), (100, 100), (805, 200), (784, 2000), (10_000, 500)]
SECTIONS: dict[str, list[Cell]] = {
    "headline": [
        CD0,
        Cell(),
        Cell("sweep", batch=1000),
        Cell("anneal"),
        Cell("study", 9, 27, 14, "bs3"),
        Cell("study", 13, 39, 96, "ls5"),
    ],
    "threads": [replace(CD0, threads=1), replace(CD0, threads=2)],
    "estimators": [
        *(Cell(estimator=name) for name in ("cd", "jpcd", "wcd", "wpcd", "pt", "noise")),
        Cell(optimizer="adam"),
        Cell(hidden=12, estimator="exact"),
    ],
    "units": [
        Cell(visible=100, hidden=100, batch=1000, data="categorical"),
        Cell(visible=100, hidden=500, batch=200, data="categorical"),
        Cell(data="gaussian"),
        Cell("sweep", batch=1000, data="gaussian"),
    ],
    "grid": [
        Cell("update", *shape, batch, data, threads=threads)
        for shape, batch, threads, data in product(
            SHAPES, (1, 10, 100, 4096), (1, 2), ("0.01", "0.5", "0.9")
        )
    ],
    "gpu": [
        replace(cell, visible=visible, hidden=hidden, batch=1024, data=data)
        for visible, hidden, data in ((784, 512, "mnist"), (10_000, 2000, "0.5"))
        for cell in (CD0, Cell(), Cell("sweep"))
    ],
}


def bars_and_stripes(side: int) -> Array:
    bars = [np.tile(lines, (side, 1)) for lines in product((0, 1), repeat=side)]
    return np.unique([image.ravel() for bar in bars for image in (bar, bar.T)], axis=0)


def labelled_shifter(bits: int) -> Array:
    return [
        [*pattern, *np.roll(pattern, 1 - label), *np.eye(3)[label]]
        for pattern in product((0, 1), repeat=bits)
        for label in range(3)
    ]


def rows(cell: Cell) -> Array:
    """The cell's data: 0 and 1, the numbers of states, or measurements."""
    rng, shape = np.random.default_rng(0), (max(cell.batch, 4096), cell.visible)
    match cell.data:
        case "mnist":
            path = Path(__file__).resolve().parent.parent / "datasets/mnist-train.bits.gz"
            packed = np.frombuffer(gzip.decompress(path.read_bytes()), "u1")
            return np.unpackbits(packed, bitorder="little").reshape(-1, 784)
        case "bs3":
            return bars_and_stripes(3)
        case "ls5":
            return np.array(labelled_shifter(5))
        case "categorical":
            return rng.integers(0, STATES, (10_000, cell.visible), "u1")
        case "gaussian":
            return rng.standard_normal(shape, "f4")
        case share:
            return (rng.random(shape, "f4") < float(share)).astype("u1")
