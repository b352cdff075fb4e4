"""The 1996 network for the Lambda with one thing changed, from several seeds."""

import sys
from concurrent.futures import ThreadPoolExecutor

import polars as pl

from .common import OUT, SEEDS, load, working_point
from .network import CYCLES, Design, Network, cycle_of

CHANGES = {
    "nothing": Design(),
    "no_deuterons": Design(),
    **{f"widths_{first}_{second}": Design(first, second) for first, second in [(4, 2), (32, 16)]},
    "raw": Design(transform="none"),
    "centred": Design(transform="standard"),
    "centred_thresholds": Design(transform="standard", biases=True),
}
CYCLE_FUNCTIONS = [cycle_of(design.first, design.second, design.biases) for design in CHANGES.values()]


def main(threads: int) -> None:
    train, without, tune = (load(name, "lambda") for name in ("train", "no_deuterons", "tune"))

    def one(job: tuple[str, int]) -> tuple[str, float]:
        change, seed = job
        network = Network(CHANGES[change], without if change == "no_deuterons" else train, seed)
        network.learn(CYCLES)
        return change, working_point(tune, network.score(tune.x))[1]

    with ThreadPoolExecutor(threads) as pool:
        rows = list(pool.map(one, [(change, seed) for change in CHANGES for seed in SEEDS]))
    seeds = pl.DataFrame(rows, {"change": pl.String, "yield": pl.Float64}, orient="row")
    seeds.write_csv(OUT / "seeds.csv")
    variants = seeds.group_by("change", maintain_order=True).agg(pl.mean("yield"), spread=pl.std("yield"))
    variants.write_csv(OUT / "variants.csv")


if __name__ == "__main__":
    main(int(sys.argv[1]))
