"""statsmodels' state-space fit of a regression whose weights follow random walks."""

import numpy as np
import statsmodels
from peer_protocol import Array, Pass, serve
from statsmodels.tsa.statespace.mlemodel import MLEModel


class RandomWalks(MLEModel):  # type: ignore[misc]
    """The parameters are the standard deviations of the noise and of each weight's step."""

    def __init__(self, x: Array, y: Array) -> None:
        size = x.shape[1]
        super().__init__(y, k_states=size, initialization="diffuse")
        self["design"] = x.T[np.newaxis]
        self["transition"] = self["selection"] = np.eye(size)

    def update(self, params: Array, **options: bool) -> None:
        variances = super().update(params, **options) ** 2
        self["obs_cov", 0, 0] = variances[0]
        self["state_cov"] = np.diag(variances[1:])


def random_walks(x: Array, y: Array) -> Pass:
    def one_pass() -> Array:
        start = np.r_[1.0, np.full(x.shape[1], 0.1)]
        best = RandomWalks(x, y).fit(start, disp=False, maxiter=500, return_params=True)
        return np.asarray(best**2, np.float64)

    return one_pass


if __name__ == "__main__":
    serve(f"statsmodels {statsmodels.__version__}", {"random_walks": random_walks})
