"""Each cell as a careful Python user would write it, in float32. `compare.py` runs this.

It reads a cell as JSON from each line, and answers with each peer's seconds for one unit of work.
Gradients are written out by hand. JAX is compiled, loops inside its compiled code, and has a cheap
counter hash in place of its slow default generator. With --cuda, the one peer is eager PyTorch with
its data on the GPU.
"""

import json
import sys
import time
import warnings
from collections.abc import Callable
from itertools import product
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import torch

from cells import RUNGS, STATES, Array, Cell, rows

Work = Callable[[], object]
RATE = 1e-3


def seconds(work: Work) -> float:
    """The median time of one call, after a call that warms up and compiles."""
    times: list[float] = []
    while len(times) < 4 or sum(times[1:]) < 0.3:
        start = time.perf_counter()
        jax.block_until_ready(work())
        times.append(time.perf_counter() - start)
    return float(np.median(times[1:]))


def split(key: Array, count: int) -> Array:
    x = key + jnp.arange(count, dtype="uint32") * jnp.uint32(0x9E3779B9)
    x = (x ^ x >> 16) * jnp.uint32(0x85EBCA6B)
    x = (x ^ x >> 13) * jnp.uint32(0xC2B2AE35)
    return x ^ x >> 16


class Jax:
    """An array library, with a stream of random numbers."""

    xp: Any = jnp
    sigmoid: Any = staticmethod(jax.nn.sigmoid)

    def __init__(self, key: Array) -> None:
        self.key = key

    def uniform(self, shape: Array) -> Array:
        self.key, own = split(self.key, 2)
        bits = split(own, int(np.prod(shape))).reshape(shape)
        return ((bits >> 9).astype("float32") + 0.5) / 2**23

    def normal(self, shape: Array) -> Array:
        return 2**0.5 * jax.lax.erf_inv(2 * self.uniform(shape) - 1)

    def floats(self, mask: Array) -> Array:
        return mask.astype("f4")

    def coins(self, fields: Array) -> Array:
        return self.floats(self.uniform(fields.shape) < self.sigmoid(fields))

    def spins(self, fields: Array) -> Array:
        return self.floats(self.xp.tanh(fields) > 2 * self.uniform(fields.shape) - 1) * 2 - 1


class NumPy(Jax):
    xp = np
    sigmoid = staticmethod(lambda x: 0.5 + 0.5 * np.tanh(0.5 * x))

    def uniform(self, shape: Array) -> Array:
        return self.key.random(shape, "f4")

    def normal(self, shape: Array) -> Array:
        return self.key.standard_normal(shape, "f4")


class Torch(Jax):
    xp = torch
    sigmoid = staticmethod(torch.sigmoid)

    def uniform(self, shape: Array) -> Array:
        return torch.rand(shape, device=self.key)

    def normal(self, shape: Array) -> Array:
        return torch.randn(shape, device=self.key)

    def floats(self, mask: Array) -> Array:
        return mask.float()


def visible_given(on: Jax, cell: Cell, fields: Array) -> Array:
    if cell.units == "categorical":
        sums = jax.nn.softmax(fields.reshape(len(fields), -1, STATES)).cumsum(2)
        states = (sums[..., :-1] < on.uniform((*sums.shape[:2], 1))).sum(2)
        return jax.nn.one_hot(states, STATES).reshape(fields.shape)
    return fields + on.normal(fields.shape) if cell.units == "gaussian" else on.coins(fields)


def sweep(on: Jax, cell: Cell, v: Array, model: Array) -> Array:
    w, a, b = model
    return visible_given(on, cell, on.coins(v @ w + b) @ w.T + a)


def tempered(on: Jax, chains: Array, model: Array) -> Array:
    """A sweep on each rung, then three rounds of swaps on the tempered free energy."""
    (w, a, b), betas = model, jnp.linspace(0, 1, RUNGS)[:, None, None]
    chains = on.coins(betas * (on.coins(betas * (chains @ w + b)) @ w.T + a))
    fields, own = chains @ w + b, chains @ a
    for first in (1, 0) * 3:
        lower, other = np.arange(first, RUNGS - 1, 2), np.arange(RUNGS)
        other[lower], other[lower + 1] = lower + 1, lower
        here, there = (
            jax.nn.softplus(x * fields).sum(2) + x[:, 0] * own for x in (betas, betas[other])
        )
        gain = (there - here) + (there - here)[other]
        swap = on.uniform(gain.shape)[np.minimum(other, np.arange(RUNGS))] < jnp.exp(gain)
        chains, fields = (jnp.where(swap[..., None], x[other], x) for x in (chains, fields))
        own = jnp.where(swap, own[other], own)
    return chains


def gradient(on: Jax, cell: Cell, model: Array, chains: Array, v: Array, fixed: Array) -> Array:
    """The gradient of the likelihood, and the chains that persist."""
    (w, a, b), (mean, root) = model, fixed
    if cell.estimator == "belief":
        h = on.spins(on.normal((len(v), root.shape[1])) @ (root.T @ w))
        v, n = v - mean, on.spins(h @ w.T + a) - mean
        slope = (v.T @ on.xp.tanh(v @ w) - n.T @ on.xp.tanh(n @ w)) / len(v)
        return (slope, (v - n).mean(0), 0 * b), chains
    if cell.estimator == "exact":
        q = jnp.array(list(product((0.0, 1.0), repeat=cell.hidden)))
        fields = q @ w.T + a
        n, weights = on.sigmoid(fields), jax.nn.softmax(q @ b + jax.nn.softplus(fields).sum(1))
    else:
        if cell.estimator == "pt":
            chains = tempered(on, chains, model)
        else:
            start = on.coins(a + 0 * v) if cell.estimator == "noise" else v
            chains = sweep(on, cell, chains if "pcd" in cell.estimator else start, model)
        n = chains[-1] if cell.estimator == "pt" else chains
        fields = n @ w + b
        q, weights = on.sigmoid(fields), None
        if cell.estimator.startswith("w"):
            weights = jax.nn.softmax(n @ a + jax.nn.softplus(fields).sum(1))
    p = on.sigmoid(v @ w + b)
    if weights is None:
        return ((v.T @ p - n.T @ q) / len(v), (v - n).mean(0), (p - q).mean(0)), chains
    slope = v.T @ p / len(v) - n.T @ (weights[:, None] * q)
    return (slope, v.mean(0) - weights @ n, p.mean(0) - weights @ q), chains


def step(on: Jax, cell: Cell, state: Array, v: Array, fixed: Array) -> Array:
    """One unit of the cell's work, where the state is the model, its moments and the chains."""
    model, (first, second), chains = state
    w, a, b = model
    if cell.job == "sweep":
        return model, (first, second), sweep(on, cell, chains, model)
    if cell.job == "anneal":
        fields = chains @ w + b
        gain = (jax.nn.softplus(0.5001 * fields) - jax.nn.softplus(0.5 * fields)).sum(1)
        gain, h = gain + 1e-4 * (chains @ a), on.coins(0.5 * fields)
        return model, (first, (*second[:2], second[2] + gain.sum())), on.coins(0.5 * (h @ w.T + a))
    slopes, chains = gradient(on, cell, model, chains, v, fixed)
    if cell.optimizer == "adam":
        second = tuple(0.999 * s + 0.001 * g * g for s, g in zip(second, slopes, strict=True))
    if cell.optimizer != "sgd":
        slopes = first = tuple(0.9 * m + 0.1 * g for m, g in zip(first, slopes, strict=True))
    if cell.optimizer == "adam":
        slopes = tuple(m / (on.xp.sqrt(s) + 1e-8) for m, s in zip(first, second, strict=True))
    return tuple(p + RATE * g for p, g in zip(model, slopes, strict=True)), (first, second), chains


def inputs(cell: Cell) -> tuple[Array, Array, Array]:
    """The first state, the data as the units take it, and its mean and covariance root."""
    data, fixed = rows(cell), (np.zeros(1, "f4"),) * 2
    if cell.units == "categorical":
        data = np.eye(STATES)[data].reshape(len(data), -1)
    data = data.astype("f4")
    if cell.units == "spin":
        data = 2 * data - 1
        centred = data - data.mean(0)
        root = centred.T / len(data) ** 0.5
        if len(data) > cell.visible:
            values, vectors = np.linalg.eigh(np.cov(data.T))
            root = (vectors * np.sqrt(values.clip(0)))[:, values > 1e-9]
        fixed = data.mean(0), root.astype("f4")
    w = 0.1 * np.random.default_rng(0).standard_normal((data.shape[1], cell.hidden), dtype="f4")
    model = w, 0 * w[:, 0], 0 * w[0]
    chains = data[: cell.batch]
    chains = np.stack([chains] * RUNGS) if cell.estimator == "pt" else chains
    return (model, (tuple(0 * p for p in model),) * 2, chains), data, fixed


def with_jax(cell: Cell) -> float:
    *arguments, fixed = inputs(cell)
    state, data = jax.device_put(arguments)
    count = int(np.clip(2e9 / (state[0][0].size * (cell.batch + 16)), 3, 1000))

    def run(key: Array, state: Array, data: Array) -> Array:
        def advance(carried: Array, key: Array) -> Array:
            v = jax.lax.dynamic_slice_in_dim(data, key % len(data), cell.batch)
            if cell.job in ("sweep", "anneal"):
                return step(Jax(key), cell, (state[0], *carried), v, fixed)[1:], None
            return step(Jax(key), cell, carried, v, fixed), None

        start = state[1:] if cell.job in ("sweep", "anneal") else state
        return jax.lax.scan(advance, start, split(key, count))[0]

    key = jnp.uint32(1)
    if cell.job == "study":
        cell = Cell("update", cell.visible, cell.hidden, cell.batch, cell.data, "cd", "momentum")
        work, key = jax.jit(jax.vmap(run, (0, None, None))), split(key, 30)
    else:
        work = jax.jit(run)
    looped = seconds(lambda: work(key, state, data)) / count
    if count > 10:
        return looped
    # A large step can be faster alone than in a loop.
    alone, v = jax.jit(lambda key, s, v: step(Jax(key), cell, s, v, fixed)), data[: cell.batch]
    return min(looped, seconds(lambda: alone(key, state, v)))


def eagerly(on: Jax, cell: Cell, place: Callable[[Array], Array], count: int = 1) -> float:
    state, data, fixed = jax.tree.map(place, inputs(cell))
    if on.xp is torch and cell.job == "update":
        fused = torch.optim.Adam if cell.optimizer == "adam" else torch.optim.SGD
        optimizer = fused(state[0], RATE, maximize=True, fused=True)

    def work() -> float:
        nonlocal state
        for first in np.random.default_rng(0).integers(0, len(data) - cell.batch + 1, count):
            v = data[first : first + cell.batch]
            if on.xp is torch and cell.job == "update":
                slopes, chains = gradient(on, cell, state[0], state[2], v, fixed)
                for parameter, slope in zip(state[0], slopes, strict=True):
                    parameter.grad = slope
                optimizer.step()
                state = *state[:2], chains
            else:
                state = step(on, cell, state, v, fixed)
        return float(state[0][1][0] + state[2][0, 0])  # Waits for the device.

    return seconds(work) / count


def with_sklearn(cell: Cell) -> float:
    from sklearn.neural_network import BernoulliRBM

    peer = BernoulliRBM(cell.hidden, batch_size=cell.batch, n_iter=1)
    data = rows(cell)[: 100 * cell.batch].astype("f4")
    return seconds(lambda: peer.fit(data)) / 100


def with_rbms(cell: Cell) -> float:
    """An update as the training loop of the `rbms` package makes it, without its logs."""
    torch.jit.script = torch.jit._script.script  # PyTorch 2.16 no longer exports it.
    from rbms.potts_bernoulli.classes import PBRBM
    from rbms.potts_bernoulli.utils import ensure_zero_sum_gauge
    from rbms.training.pcd import fit_batch_pcd

    data, ones = torch.tensor(rows(cell), dtype=torch.float32), torch.ones(cell.batch)
    w = 0.1 * torch.randn(cell.visible, STATES, cell.hidden)
    model = PBRBM(w, torch.zeros(cell.visible, STATES), torch.zeros(cell.hidden))
    for parameter in model.parameters():
        parameter.grad = torch.zeros_like(parameter)
    optimizer = torch.optim.SGD(model.parameters(), RATE, maximize=True)
    chains = model.init_chains(cell.batch)

    def work() -> None:
        nonlocal chains
        batch = data[torch.randperm(len(data))[: cell.batch]], ones
        optimizer.zero_grad(set_to_none=False)
        chains, _ = fit_batch_pcd(batch, chains, model, 1, 1.0, centered=False)
        optimizer.step()
        ensure_zero_sum_gauge(model)

    return seconds(work)


def timings(cell: Cell, on_gpu: bool) -> dict[str, float]:
    if on_gpu:
        count = 200 if cell.visible < 1000 else 10
        return {"PyTorch": eagerly(Torch("cuda"), cell, lambda x: torch.tensor(x).cuda(), count)}
    peers = {"JAX": with_jax(cell)}
    if cell.units == "categorical":
        peers["rbms"] = with_rbms(cell)
    elif cell.job in ("update", "sweep") and cell.estimator in ("belief", "cd", "pcd"):
        peers["NumPy"] = eagerly(NumPy(np.random.default_rng(0)), cell, np.array)
        peers["PyTorch"] = eagerly(Torch("cpu"), cell, torch.tensor)
    if cell == Cell():
        peers["scikit-learn"] = with_sklearn(cell)
    return peers


if __name__ == "__main__":
    warnings.simplefilter("ignore", FutureWarning)
    jax.config.update("jax_platforms", "cpu")
    for line in sys.stdin:
        print(json.dumps(timings(Cell(**json.loads(line)), "--cuda" in sys.argv)), flush=True)
