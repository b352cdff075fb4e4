"""The V0 paper from simulated tracks onwards, as it is done today: a Snakefile of numba and scikit-learn scripts."""
