"""`label`, `calibrate`, `scan` and `optimise_cuts`, against Polars, numpy, scikit-learn, numba with scipy, and TMVA."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numba
import numpy as np
import polars as pl
from classifiers import Study, load, output, study
from harness import NUMERICAL, Case, Job, Peer
from peers import scans, tmva
from problems import Array, decays
from scipy.optimize import differential_evolution
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import auc, brier_score_loss, roc_curve

THRESHOLDS = np.arange(-2, 3.01, 0.25)
TRACKS_AN_EVENT, HITS_A_TRACK = 30, 12
CACHED_ROWS = 1024
# Which side of each of the seven variables of `decays` is kept: above, or below.
SIDES = np.array([1, -1, -1, 1, 1, 1, -1])


def pipeline(folder: Path, stage: str, **tables: dict[str, Any]) -> list[Path]:
    """Saves the tables, and a pipeline that reads them and makes `result`."""
    files = [folder / f"{name}.parquet" for name in tables]
    for file, columns in zip(files, tables.values(), strict=True):
        pl.DataFrame(columns).write_parquet(file, compression="snappy")
    reads = "".join(f"  {file.stem}: {{uses: read, with: {{path: {file.name}}}}}\n" for file in files)
    (folder / "pipeline.yaml").write_text(f"stages:\n{reads}  result: {{{stage}}}\n")
    return files


def scanner(folder: Path, name: str, scan: Callable[[], scans.Scan]) -> Peer:
    def agree(theirs: scans.Scan) -> None:
        table, summary = output(folder, "result"), output(folder, "result.summary")
        inside = (0 < theirs.efficiency) & (theirs.efficiency < 1 - 1e-9)
        for column in ("efficiency", "efficiency_error", "purity"):
            np.testing.assert_allclose(table[column].to_numpy()[inside], getattr(theirs, column)[inside], rtol=1e-5)
        ours = summary.select("auc", "auc_error", "efficiency").row(0)
        np.testing.assert_allclose(ours, [theirs.auc, theirs.auc_error, theirs.best], rtol=1e-5)

    return Peer(name, scan, agree)


def scan_stage(settings: str, inputs: str = "rows") -> str:
    return f"uses: scan, in: {inputs}, with: {{thresholds: {THRESHOLDS.tolist()}, {settings}}}"


def arrays(file: Path) -> list[Array]:
    return [column.to_numpy() for column in pl.read_parquet(file)]


def plain_scan(folder: Path, rows: int, rng: np.random.Generator) -> Case:
    label = rng.random(rows) < 0.3
    columns = {"score": rng.normal(size=rows) + 2 * label, "label": label}
    [file] = pipeline(folder, scan_stage("at: {purity: 0.9}"), rows=columns)

    def same_area(curve: tuple[Array, ...]) -> bool:
        return bool(abs(auc(*curve[:2]) - output(folder, "result.summary")["auc"][0]) < 1e-9)

    def scan() -> scans.Scan:
        score, label = arrays(file)
        return scans.plain(score, label, THRESHOLDS, 0.9)

    curve = Peer("scikit-learn's `roc_curve`", lambda: roc_curve(*arrays(file)[::-1]), same_area)
    return Case([scanner(folder, "numpy", scan), curve])


def weighted_scan(folder: Path, rows: int, rng: np.random.Generator) -> Case:
    label = rng.random(rows) < 0.01
    columns = {"score": rng.normal(size=rows) + 2 * label, "label": label, "weight": rng.lognormal(0, 0.5, rows)}
    [file] = pipeline(folder, scan_stage("weight: weight, at: significance"), rows=columns)

    def scan() -> scans.Scan:
        score, label, weight = arrays(file)
        return scans.weighted(score, label, weight, THRESHOLDS)

    return Case([scanner(folder, "numpy", scan)])


def matched_scan(folder: Path, rows: int, rng: np.random.Generator) -> Case:
    event, place = np.divmod(np.arange(rows), TRACKS_AN_EVENT)
    label, is_clone = rng.random(rows) < 0.86, rng.random(rows) < 0.05
    particle = np.where(label, 7 * np.where(is_clone, rng.integers(TRACKS_AN_EVENT, size=rows), place), -1)
    tracks = {"event": event, "particle": particle, "score": rng.normal(size=rows) + 2 * label, "label": label}
    wanted = (place == 0) | (rng.random(rows) < 0.9)
    settings = "match: [event, particle], errors: events, at: {relative_efficiency: 0.99}"
    stage = scan_stage(settings, "{table: rows, total: total}")
    files = pipeline(folder, stage, rows=tracks, total={"event": event[wanted], "particle": 7 * place[wanted]})

    def scan() -> scans.Scan:
        return scans.by_event(pl.read_parquet(files[0]), pl.read_parquet(files[1]), THRESHOLDS, 0.99)

    return Case([scanner(folder, "Polars and numpy", scan)])


def labeller(folder: Path, labelled: pl.LazyFrame, column: str = "label") -> Peer:
    """It also divides the events, by a hash of its own."""

    def agree(theirs: pl.DataFrame) -> bool:
        ours, test = output(folder, "result"), output(folder, "result.test")
        return ours[column].equals(theirs[column]) and abs(len(test) - len(theirs.filter("test"))) < 0.03 * len(ours)

    return Peer("Polars", labelled.select(column, test=pl.col.event.hash() % 4 == 0).collect, agree)


def by_condition(folder: Path, rows: int, rng: np.random.Generator) -> Case:
    columns = {"event": np.arange(rows) // 3, "mass": rng.uniform(0.4, 0.6, rows)}
    files = pipeline(folder, "uses: label, in: rows, with: {signal: abs(mass - 0.498) < 0.01}", rows=columns)
    labelled = pl.scan_parquet(files[0]).with_columns(label=(pl.col.mass - 0.498).abs() < 0.01)
    return Case([labeller(folder, labelled)], is_table_work=True)


def by_decay(folder: Path, rows: int, rng: np.random.Generator) -> Case:
    """An event has as many candidates as particles, of which the first few are the parents of the others."""
    event, place = np.divmod(np.arange(rows), TRACKS_AN_EVENT)
    parent, pdg = np.where(place < 5, -1, rng.integers(-1, 5, rows)), rng.choice([310, 3122], rows)
    pos, neg = rng.integers(-1, TRACKS_AN_EVENT, (2, rows))
    files = pipeline(
        folder,
        "uses: label, in: {table: rows, truth: truth}, with: {pdg: 310}",
        rows={"event": event, "particle_pos": pos, "particle_neg": neg},
        truth={"event": event, "particle": place, "pdg": pdg, "parent": parent},
    )
    labelled, truth = map(pl.scan_parquet, files)
    wanted = truth.filter(pl.col.pdg == 310).select("event", parent="particle")
    daughters = truth.join(wanted, on=["event", "parent"], how="semi").select("event", "particle", "parent")
    for side in ("pos", "neg"):
        named = daughters.rename({"particle": f"particle_{side}", "parent": side})
        labelled = labelled.join(named, on=["event", f"particle_{side}"], how="left", maintain_order="left")
    is_true = (pl.col.pos == pl.col.neg) & (pl.col.particle_pos != pl.col.particle_neg)
    return Case(
        [labeller(folder, labelled.with_columns(particle=pl.when(is_true).then("pos").otherwise(-1)), "particle")]
    )


def by_hits(folder: Path, rows: int, rng: np.random.Generator) -> Case:
    event = np.arange(rows) // TRACKS_AN_EVENT
    ids = np.argsort(rng.random((event[-1] + 1, TRACKS_AN_EVENT * HITS_A_TRACK)), axis=1).astype(np.uint32)
    own = ids.reshape(-1, HITS_A_TRACK)[:rows]
    hits = np.where(rng.random(own.shape) < 0.85, own, rng.integers(ids.shape[1], size=own.shape, dtype=np.uint32))
    hit_event, hit = np.divmod(np.arange(ids.size), ids.shape[1])
    maker = np.argsort(ids, axis=1).ravel() // HITS_A_TRACK
    files = pipeline(
        folder,
        "uses: label, in: {table: rows, truth: truth}, with: {segments: [hits]}",
        rows={"event": event, "hits": pl.Series(hits).arr.to_list()},
        truth={"event": hit_event, "hit": hit.astype(np.uint32), "particle": maker},
    )
    tracks, truth = pl.scan_parquet(files[0]).with_row_index("track"), pl.scan_parquet(files[1])
    each = tracks.with_columns(count=pl.col.hits.list.len()).explode("hits")
    made = each.join(truth, left_on=["event", "hits"], right_on=["event", "hit"]).group_by("track", "particle", "count")
    owners = made.len().filter(pl.col.len >= 0.7 * pl.col.count).select("track", "particle")
    labelled = tracks.join(owners, on="track", how="left", maintain_order="left")
    return Case([labeller(folder, labelled.with_columns(pl.col.particle.fill_null(-1)), "particle")])


def significance(passes: Array, label: Array) -> float:
    return float(np.sum(passes & label) / np.sqrt(max(np.sum(passes), 1)))


def no_better_cuts(case: Study, passes: Array) -> bool:
    ours, theirs = (significance(rows, case.fresh_label) for rows in (case.scores() > 0, passes))
    print(f"(significance {ours:.2f} against {theirs:.2f})", file=sys.stderr)
    return ours >= 0.98 * theirs


@numba.njit(parallel=True, fastmath=True)
def significances(cuts: Array, x: Array, label: Array) -> Array:
    """Negated, for a whole population of cuts. Both arrays have a row for each variable."""
    limits = np.ascontiguousarray(cuts.T.astype(np.float32))
    counts = np.zeros((-(-len(label) // CACHED_ROWS), len(limits), 2), np.int32)
    for block in numba.prange(len(counts)):
        rows = slice(block * CACHED_ROWS, (block + 1) * CACHED_ROWS)
        values, is_true = x[:, rows].copy(), label[rows]
        for member in range(len(limits)):
            true = both = np.int32(0)
            for row in range(len(is_true)):
                passes = True
                for variable in range(7):
                    passes &= values[variable, row] >= limits[member, variable]
                true, both = np.int32(true + (passes & is_true[row])), np.int32(both + passes)
            counts[block, member] = true, both
    sums = counts.sum(axis=0)
    return -sums[:, 0] / np.sqrt(np.maximum(sums[:, 1], 1))


def evolve(case: Study) -> Array:
    """Searches among the quantiles of the signal rows."""
    x, label = load(case.training)
    x = np.ascontiguousarray((x * SIDES).T, np.float32)
    ranked = np.sort(x[:, label])

    def cuts(shares: Array) -> Array:
        return np.take_along_axis(ranked, (shares * (ranked.shape[1] - 1)).astype(int), axis=1)

    best = differential_evolution(
        lambda shares: significances(cuts(shares), x, label),
        [(0, 1)] * len(SIDES),
        tol=0.002,
        polish=False,
        vectorized=True,
        updating="deferred",
    )
    return cuts(best.x[:, None])[:, 0]


def best_of_tmva(case: Study) -> Array:
    """TMVA keeps cuts for each per cent of efficiency. Which fresh rows pass those of the highest significance."""
    x, label = load(case.training)

    def passing(x: Array, cuts: ElementTree.Element) -> Array:
        low, high = ([float(cuts.attrib[f"{end}_{i}"]) for i in range(x.shape[1])] for end in ("cutMin", "cutMax"))
        return np.asarray(((low < x) & (x <= high)).all(axis=1))

    tried = ElementTree.parse(case.folder / "tmva/weights/job_Cuts.weights.xml").findall("Weights/Bin/Cuts")
    x = np.log(x + 0.01)
    return passing(np.log(case.fresh_x + 0.01), max(tried, key=lambda cuts: significance(passing(x, cuts), label)))


def cuts(with_tmva: bool, folder: Path, rows: int, rng: np.random.Generator) -> Case:
    case = study(folder, decays, rng, rows, 200_000, ".root" if with_tmva else ".parquet")
    sides = {name: "above" if side > 0 else "below" for name, side in zip(case.features, SIDES, strict=True)}
    case.model("optimise_cuts", f"variables: {sides}")
    if with_tmva:
        peer = Peer(
            "TMVA Cuts, compiled", tmva.training(case, "Cuts"), lambda _: no_better_cuts(case, best_of_tmva(case))
        )
    else:
        peer = Peer(
            "numba with scipy's differential evolution",
            lambda: evolve(case),
            lambda limits: no_better_cuts(case, (case.fresh_x * SIDES >= limits).all(axis=1)),
        )
    return Case([peer], "run pipeline.yaml model")


def calibration(folder: Path, rows: int, rng: np.random.Generator) -> Case:
    case = study(folder, decays, rng, rows, 200_000)
    case.model("calibrate", "variable: x5")

    def fit() -> IsotonicRegression:
        table = pl.read_parquet(case.training, columns=["x5", "label"])
        return IsotonicRegression(out_of_bounds="clip").fit(table["x5"].to_numpy(), table["label"].to_numpy())

    def no_better(isotonic: IsotonicRegression) -> bool:
        theirs = brier_score_loss(case.fresh_label, isotonic.predict(case.fresh_x[:, 5]))
        return bool(brier_score_loss(case.fresh_label, case.scores()) <= 1.002 * theirs)

    return Case([Peer("scikit-learn's isotonic regression", fit, no_better)], "run pipeline.yaml model")


JOBS = [
    Job("`label` by a condition", by_condition, (10_000_000, "rows")),
    Job("`label` decays by their truth", by_decay, (3_000_000, "candidates"), NUMERICAL),
    Job("`label` tracks by their hits", by_hits, (600_000, "tracks"), NUMERICAL, heavy=True),
    Job("`calibrate`", calibration, (3_000_000, "rows"), NUMERICAL),
    Job("`scan`", plain_scan, (5_000_000, "rows"), NUMERICAL, heavy=True),
    Job("`scan` with weights and 1% signal", weighted_scan, (5_000_000, "rows"), NUMERICAL),
    Job("`scan` with `match` and errors by event", matched_scan, (3_000_000, "tracks"), NUMERICAL, heavy=True),
    Job("`optimise_cuts` on 7 variables", partial(cuts, False), (1_000_000, "rows"), NUMERICAL, heavy=True),
    # Cuts tuned on a tenth of a smaller sample vary by more than the 2% that is allowed.
    Job("`optimise_cuts` from a ROOT file", partial(cuts, True), (150_000, "rows"), NUMERICAL),
]
