"""Perigee parameters and their covariance as a point and a momentum, in numba on all cores."""

import numba
import numpy as np
from numpy.typing import NDArray


@numba.njit(parallel=True)
def convert(stored: NDArray[np.float32]) -> NDArray[np.float64]:
    """From rows of the 5 parameters and their upper triangle to rows of the 6 coordinates and theirs."""
    tracks, block = stored.shape[1], 1024
    out = np.empty((27, tracks))
    for first in numba.prange((tracks + block - 1) // block):
        jacobian, covariance, half = np.zeros((6, 5)), np.empty((5, 5)), np.empty((6, 5))
        for track in range(first * block, min(tracks, (first + 1) * block)):
            d0, z0 = np.float64(stored[0, track]), np.float64(stored[1, track])
            phi, theta, q_over_p = (
                np.float64(stored[2, track]),
                np.float64(stored[3, track]),
                np.float64(stored[4, track]),
            )
            sin, cos, p = np.sin(phi), np.cos(phi), 1 / abs(q_over_p)
            pt, pz = p * np.sin(theta), p * np.cos(theta)
            x, y, px, py = -d0 * sin, d0 * cos, pt * cos, pt * sin
            for row, value in enumerate((x, y, z0, px, py, pz)):
                out[row, track] = value
            jacobian[0, 0], jacobian[1, 0], jacobian[2, 1] = -sin, cos, 1
            jacobian[0, 2], jacobian[1, 2], jacobian[3, 2], jacobian[4, 2] = -y, x, -py, px
            jacobian[3, 3], jacobian[4, 3], jacobian[5, 3] = pz * cos, pz * sin, -pt
            jacobian[3, 4], jacobian[4, 4], jacobian[5, 4] = -px / q_over_p, -py / q_over_p, -pz / q_over_p
            row = 5
            for i in range(5):
                for j in range(i, 5):
                    covariance[i, j] = covariance[j, i] = stored[row, track]
                    row += 1
            for i in range(6):
                for j in range(5):
                    total = 0.0
                    for k in range(5):
                        total += jacobian[i, k] * covariance[k, j]
                    half[i, j] = total
            row = 6
            for i in range(6):
                for j in range(i, 6):
                    total = 0.0
                    for k in range(5):
                        total += half[i, k] * jacobian[j, k]
                    out[row, track] = total
                    row += 1
    return out
