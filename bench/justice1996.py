"""The studies of docs/justice1996.md that take several runs of the pipeline: `python bench/justice1996.py STUDY`."""

import shutil
import sys
import tempfile
from pathlib import Path

import polars as pl
from harness import REPOSITORY, cutflow

# The number is prime, so that each `shuffle` deals the same events into replicas in an unrelated way.
REPLICAS = 17
SCATTER = f"""
include: [justice1996.yaml]
params: {{events: {{test: {REPLICAS * 173_000}}}}}
stages:
  replicas:
    uses: scan
    in: {{table: with_cuts@sample=test@method=network, total: decays@sample=test}}
    foreach: {{shuffle: {{from: 0, to: 11, step: 1}}}}
    with:
      by: (event + $item.shuffle * (event // {REPLICAS})) % {REPLICAS}
      match: [event, particle]
      baseline: $item.over.passes
      at: {{baseline: purity}}
      thresholds: [0]
      mass: none
  compared_replicas: {{uses: select, in: replicas.summary, with: {{keep: [gain*, efficiency*]}}}}
  one_cut:
    uses: scan
    in: {{table: with_cuts@sample=test@method=network@over=traditional, total: decays@sample=test}}
    with: {{match: [event, particle], baseline: cuts > 0 && b <= 0.3, at: {{baseline: purity}}, mass: none}}
"""
# Detectors whose resolution comes less from Gaussian distortions and more from tracks with wrong points.
TAILS = [(0.2, 0.005), (0.165, 0.025), (0.12, 0.04), (0.15, 0.08)]


def table(folder: Path, pipeline: str, output: str, settings: str = "") -> pl.DataFrame:
    cutflow(f"show {pipeline} {output} -o table.arrow {settings}", folder)
    return pl.read_ipc((folder / "table.arrow").read_bytes())


def errors(folder: Path) -> None:
    """The scatter of test samples of the paper's size, with the cuts and the network held fixed."""
    (folder / "scatter.yaml").write_text(SCATTER)
    replicas = table(folder, "scatter.yaml", "compared_replicas@*")
    gain, error = pl.col.gain, pl.col.gain_error
    print(
        replicas.group_by("species", "over", maintain_order=True).agg(
            gain=gain.mean(),
            scatter=gain.std(),
            rms_error=error.pow(2).mean().sqrt(),
            half_68=(gain.quantile(0.8413) - gain.quantile(0.1587)) / 2,
            median_error=error.median(),
            covered=((gain - gain.median()).abs() < error).mean(),
            yield_scatter=pl.col.efficiency.std(),
            yield_error=pl.col.efficiency_error.pow(2).mean().sqrt(),
        )
    )
    columns = ["baseline_purity", "baseline_efficiency", "gain", "gain_error"]
    print("On all those events:")
    print(table(folder, "scatter.yaml", "gain.summary@*").select("species", "method", "over", *columns))
    print("Over the traditional cuts with the paper's b <= 0.3:")
    print(table(folder, "scatter.yaml", "one_cut.summary@*").select("species", *columns))


def seeds(folder: Path) -> None:
    """The paper's thresholds for sixty seeds, and for the best of each six."""
    settings = f"-S seeds=[{','.join(map(str, range(60)))}]"
    ladder = table(folder, "justice1996.yaml", "ladder@species=lambda@seed=*", settings)
    spreads = (
        pl.col(column).quantile(share).alias(f"{column} {share}")
        for column in ("purity", "efficiency")
        for share in (0.16, 0.5, 0.84)
    )
    print(ladder.group_by("threshold", maintain_order=True).agg(*spreads, empty=(pl.col.found == 0).sum()))
    best = table(folder, "justice1996.yaml", "errors@species=lambda", settings).sort("error")
    kept = best.group_by(group=pl.col.seed // 6).first()
    print(ladder.filter(threshold=0.95).join(kept, "seed").select("seed", "efficiency"))


def tails(folder: Path) -> None:
    """The gains with other detectors, for each of which everything is tuned and trained again."""
    for distortion, mismeasured in TAILS:
        detector = f"-S detector.simulated.distortion={distortion} -S detector.simulated.mismeasured={mismeasured}"
        gains = table(folder, "justice1996.yaml", "gain.summary@species=lambda@method=network@over=*", detector)
        resolution = table(folder, "justice1996.yaml", "resolution@species=lambda", detector)["impact"][0]
        print(f"distortion {distortion}, mismeasured {mismeasured}: impact resolution {resolution:.2f} cm")
        print(gains.select("over", "baseline_purity", "baseline_efficiency", "gain", "gain_error"))
        shutil.rmtree(folder / ".cutflow")


def main() -> None:
    studies = {study.__name__: study for study in (errors, seeds, tails)}
    if len(sys.argv) != 2 or sys.argv[1] not in studies:
        sys.exit(f"name one study: {', '.join(studies)}")
    with (
        tempfile.TemporaryDirectory() as scratch,
        pl.Config(tbl_rows=-1, tbl_cols=-1, float_precision=4, tbl_width_chars=160),
    ):
        ignored = shutil.ignore_patterns(".cutflow", "results")
        studies[sys.argv[1]](
            Path(shutil.copytree(REPOSITORY / "pipelines", Path(scratch) / "pipelines", ignore=ignored))
        )


if __name__ == "__main__":
    main()
