"""scikit-learn and NumPy as peers."""

from collections.abc import Callable

import numpy as np
import sklearn
from peer_protocol import Array, Pass, serve
from sklearn.linear_model import ARDRegression, BayesianRidge
from threadpoolctl import threadpool_limits


def bayesian_ridge(x: Array, y: Array) -> Pass:
    return lambda: BayesianRidge().fit(x, y.ravel()).coef_


def ard(x: Array, y: Array) -> Pass:
    return lambda: ARDRegression().fit(x, y.ravel()).coef_


def bayesian_ridge_predict(x: Array, y: Array) -> Pass:
    model = BayesianRidge().fit(x, y.ravel())
    return lambda: np.concatenate(model.predict(x, return_std=True))


def ridge(x: Array, y: Array, size: int, fill: Callable[[Array, Array], None]) -> Array:
    """Solves the normal equations with a penalty of 1, in chunks that stay in the cache."""
    chunk = max(32768 // size, 4 * size)
    gram = np.eye(size)
    right_side = np.zeros((size, 1))
    memory = np.empty(size * chunk)
    for first in range(0, len(x), chunk):
        inputs = x[first : first + chunk]
        features = memory[: size * len(inputs)].reshape(size, -1)
        fill(inputs, features)
        gram += features @ features.T
        right_side += features @ y[first : first + chunk]
    return np.asarray(np.linalg.solve(gram, right_side), np.float64).ravel()


def gaussian_bumps(x: Array, y: Array, centres: Array, width: Array) -> Pass:
    def fill(inputs: Array, features: Array) -> None:
        np.subtract(centres, inputs.T, out=features)
        features *= features
        features *= -0.5 / width.item() ** 2
        np.exp(features, out=features)

    return lambda: ridge(x, y, len(centres), fill)


def random_fourier(x: Array, y: Array, frequencies: Array, phases: Array) -> Pass:
    def fill(inputs: Array, features: Array) -> None:
        angles = 2 * np.pi * frequencies @ inputs.T
        angles += 2 * np.pi * phases
        np.cos(angles, out=features[0::2])
        np.sin(angles, out=features[1::2])
        features *= len(phases) ** -0.5

    return lambda: ridge(x, y, 2 * len(phases), fill)


JOBS: dict[str, Callable[..., Pass]] = {
    "bayesian_ridge": bayesian_ridge,
    "bayesian_ridge_predict": bayesian_ridge_predict,
    "ard": ard,
    "gaussian_bumps": gaussian_bumps,
    "random_fourier": random_fourier,
}


if __name__ == "__main__":
    with threadpool_limits(1):
        serve(f"scikit-learn {sklearn.__version__}; NumPy {np.__version__}", JOBS)
