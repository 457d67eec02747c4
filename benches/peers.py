"""Each job as a careful Python user would write it, in float32.

    python benches/peers.py JOB [--cuda]

Prints one JSON object: seconds per unit of work for each peer. Gradients are written out by hand,
and JAX is compiled and given a cheap counter hash in place of its slow default generator. With
--cuda, the one peer is eager PyTorch with its data on the GPU.
"""

import argparse
import gzip
import json
import time
from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import torch
from jax.nn import sigmoid
from jax.scipy.special import ndtri

Array = Any
Timings = dict[str, float]


def mnist() -> Array:
    path = Path(__file__).resolve().parent.parent / "datasets/mnist-train.bits.gz"
    packed = np.frombuffer(gzip.decompress(path.read_bytes()), "u1")
    return np.unpackbits(packed, bitorder="little").reshape(-1, 784).astype("f4")


def seconds(work: Callable[[], object], runs: int) -> float:
    """The median time of one call, after a call that warms up and compiles."""
    times = []
    for _ in range(runs + 1):
        start = time.perf_counter()
        jax.block_until_ready(work())
        times.append(time.perf_counter() - start)
    return float(np.median(times[1:]))


def keys(count: int) -> Array:
    return jnp.array(np.random.default_rng(0).integers(0, 2**32, count, "u4"))


def split(key: Array, count: int) -> Array:
    x = key + jnp.arange(count, dtype="uint32") * jnp.uint32(0x9E3779B9)
    x = (x ^ x >> 16) * jnp.uint32(0x85EBCA6B)
    x = (x ^ x >> 13) * jnp.uint32(0xC2B2AE35)
    return x ^ x >> 16


def uniform(key: Array, shape: tuple[int, ...]) -> Array:
    bits = split(key, int(np.prod(shape))).reshape(shape)
    return ((bits >> 9).astype("float32") + 0.5) / 2**23


def coins(key: Array, fields: Array) -> Array:
    return (uniform(key, fields.shape) < sigmoid(fields)).astype("float32")


def sweep(key: Array, v: Array, w: Array, a: Array, b: Array) -> Array:
    up, down = split(key, 2)
    return coins(down, coins(up, v @ w + b) @ w.T + a)


def weights(visible: int, hidden: int) -> Array:
    return 0.1 * np.random.default_rng(0).standard_normal((visible, hidden), dtype="f4")


def model(visible: int, hidden: int) -> Array:
    return weights(visible, hidden), jnp.zeros(visible), jnp.zeros(hidden)


def spins() -> tuple[Array, Array, Array]:
    """MNIST as ±1, its mean, and a root of its covariance."""
    data = 2 * mnist() - 1
    values, vectors = np.linalg.eigh(np.cov(data.T))
    return data, data.mean(0), (vectors * np.sqrt(values.clip(0)))[:, values > 1e-9].astype("f4")


def cd0_with_torch(device: str, updates: int, runs: int) -> float:
    data, mean, root, w, a = (
        torch.tensor(x, device=device) for x in (*spins(), weights(784, 512), np.zeros(784, "f4"))
    )
    adam = torch.optim.Adam([w, a], 1e-3, fused=True)

    def spin(field: Array) -> Array:
        return (field.tanh() > torch.rand_like(field) * 2 - 1).float() * 2 - 1

    def work() -> float:
        for _ in range(updates):
            v = data[torch.randint(len(data), (1024,), device=device)] - mean
            noise = torch.randn(1024, root.shape[1], device=device)
            n = spin(spin(noise @ (root.T @ w)) @ w.T + a) - mean
            w.grad, a.grad = (n.T @ (n @ w).tanh() - v.T @ (v @ w).tanh()) / 1024, (n - v).mean(0)
            adam.step()
        return float(a[0])  # Waits for the device.

    return seconds(work, runs) / updates


def cd0() -> Timings:
    """One CD-0 update with Adam: MNIST, 512 hidden units, batch 1024."""
    (data, mean, root), rng = spins(), np.random.default_rng(0)
    noise = (1024, root.shape[1])

    def shuffled() -> Array:
        return data[rng.integers(0, len(data), 1024)]

    def update(xp: Any, state: Array, batch: Array, z: Array, up: Array, down: Array) -> Array:
        def spin(field: Array, u: Array) -> Array:
            return (xp.tanh(field) > 2 * u - 1).astype("f4") * 2 - 1

        w, a, m, s = state
        v = batch - mean
        n = spin(spin(z @ (root.T @ w), up) @ w.T + a, down) - mean
        g = (n.T @ xp.tanh(n @ w) - v.T @ xp.tanh(v @ w)) / 1024
        m, s = 0.9 * m + 0.1 * g, 0.999 * s + 0.001 * g * g
        return w - 1e-3 * m / (xp.sqrt(s) + 1e-8), a + 1e-3 * (v - n).mean(0), m, s

    w = weights(784, 512)
    state = (w, np.zeros(784, "f4"), 0 * w, 0 * w)

    def with_numpy() -> Array:
        up, down = rng.random((1024, 512), "f4"), rng.random((1024, 784), "f4")
        return update(np, state, shuffled(), rng.standard_normal(noise, "f4"), up, down)

    @jax.jit
    def with_jax(state: Array, batch: Array, k: Array) -> Array:
        z = 2**0.5 * jax.lax.erf_inv(2 * uniform(k[2], noise) - 1)
        return update(jnp, state, batch, z, uniform(k[0], (1024, 512)), uniform(k[1], (1024, 784)))

    on_device, k = jax.device_put(state), keys(3)
    return {
        "jax": seconds(lambda: with_jax(on_device, shuffled(), k), 40),
        "numpy": seconds(with_numpy, 40),
        "torch": cd0_with_torch("cpu", 1, 40),
    }


def gradient(data: Array, chains: Array, w: Array, b: Array) -> Array:
    p, q = sigmoid(data @ w + b), sigmoid(chains @ w + b)
    return (data.T @ p - chains.T @ q) / len(data), (data - chains).mean(0), (p - q).mean(0)


def pcd() -> Timings:
    """One epoch of PCD-1 with plain SGD: MNIST, 500 hidden units, batch 100."""
    from sklearn.neural_network import BernoulliRBM

    def update(state: Array, step: Array) -> Array:
        ((w, a, b), chains), (batch, key) = state, step
        chains = sweep(key, chains, w, a, b)
        moved = jax.tree.map(lambda p, g: p + 0.01 * g, (w, a, b), gradient(batch, chains, w, b))
        return (moved, chains), None

    data = mnist()
    epoch = jax.jit(lambda state, steps: jax.lax.scan(update, state, steps)[0])
    state, steps = (
        (model(784, 500), data[:100]),
        (jnp.array(data.reshape(600, 100, 784)), keys(600)),
    )
    peer = BernoulliRBM(500, batch_size=100, n_iter=1, learning_rate=0.01)
    return {
        "jax": seconds(lambda: epoch(state, steps), 2),
        "sklearn": seconds(lambda: peer.fit(data), 2),
    }


def gibbs() -> Timings:
    """One Gibbs sweep of 1000 chains on a 784 × 500 model."""
    run = jax.jit(lambda v, model, k: jax.lax.scan(lambda v, k: (sweep(k, v, *model), None), v, k))
    inputs = mnist()[:1000], model(784, 500), keys(50)
    return {"jax": seconds(lambda: run(*inputs), 3) / 50}


def ais() -> Timings:
    """One step of annealed importance sampling, for 100 chains on a 784 × 500 model."""

    def anneal(start: Array, parameters: Array, schedule: Array) -> Array:
        w, a, b = parameters

        def advance(v: Array, place: Array) -> Array:
            (old, new), (up, down) = place[0], split(place[1], 2)
            fields = v @ w + b
            ratios = jax.nn.softplus(new * fields) - jax.nn.softplus(old * fields)
            hidden = coins(up, new * fields)
            return coins(down, new * (hidden @ w.T + a)), ratios.sum(1) + (new - old) * (v @ a)

        return jax.lax.scan(advance, start, schedule)

    betas, run = jnp.linspace(0, 1, 301), jax.jit(anneal)
    inputs = mnist()[:100], model(784, 500), (jnp.stack([betas[:-1], betas[1:]], 1), keys(300))
    return {"jax": seconds(lambda: run(*inputs), 3) / 300}


def bars_and_stripes(side: int) -> Array:
    bars = [np.tile(lines, (side, 1)) for lines in product((0, 1), repeat=side)]
    return np.unique([image.ravel() for bar in bars for image in (bar, bar.T)], axis=0)


def labelled_shifter(bits: int) -> Array:
    return [
        [*pattern, *np.roll(pattern, 1 - label), *np.eye(3)[label]]
        for pattern in product((0, 1), repeat=bits)
        for label in range(3)
    ]


def study(rows: Array) -> Timings:
    """One full-batch CD-1 epoch with momentum, for all of 30 repeats, with 3 V hidden units."""
    data, epochs = jnp.array(np.array(rows, "f4")), 1000
    visible = data.shape[1]

    def update(state: Array, key: Array) -> Array:
        (w, a, b), velocity = state
        g = gradient(data, sweep(key, data, w, a, b), w, b)
        velocity = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, velocity, g)
        return (jax.tree.map(lambda p, m: p + 0.01 * m, (w, a, b), velocity), velocity), None

    def repeat(key: Array) -> Array:
        w = ndtri(uniform(key, (visible, 3 * visible)))
        start = (w, jnp.zeros(visible), jnp.zeros(3 * visible))
        state = (start, jax.tree.map(jnp.zeros_like, start))
        return jax.lax.scan(update, state, split(key, epochs))[0]

    run, k = jax.jit(jax.vmap(repeat)), keys(30)
    return {"jax": seconds(lambda: run(k), 3) / epochs}


JOBS: dict[str, Callable[[], Timings]] = {
    "cd0": cd0,
    "pcd": pcd,
    "gibbs": gibbs,
    "ais": ais,
    "study-bs3": lambda: study(bars_and_stripes(3)),
    "study-ls5": lambda: study(labelled_shifter(5)),
}
CUDA_JOBS: dict[str, Callable[[], Timings]] = {
    "cd0": lambda: {"torch": cd0_with_torch("cuda", 200, 5)},
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=JOBS)
    parser.add_argument("--cuda", action="store_true")
    arguments = parser.parse_args()
    jobs = CUDA_JOBS if arguments.cuda else JOBS
    if arguments.job not in jobs:
        parser.error(f"with --cuda the jobs are {', '.join(jobs)}")
    jax.config.update("jax_platforms", "cpu")
    print(json.dumps(jobs[arguments.job]()))
