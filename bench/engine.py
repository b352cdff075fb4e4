"""The engine's own cost: pipelines that are up to date, beside Snakemake, DVC and ninja."""

import os
import subprocess
import time
from pathlib import Path

from harness import CUTFLOW, Timing, compare, scratch, time_command, time_cutflow

CHAINS, LINKS = 20, 10
FANNED_OUT = 10_000
# Until a file is this old its hash is not remembered, by cutflow or by DVC.
SETTLE_SECONDS = 2.5

Step = tuple[str, str]


def steps() -> list[Step]:
    """200 stages, each with the one before it: chains that all start from one file."""
    return [(f"s{c}_{n}", f"s{c}_{n - 1}" if n else "data") for c in range(CHAINS) for n in range(LINKS)]


def up_to_date(command: list[str], folder: Path, repeats: int) -> Timing:
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    time.sleep(SETTLE_SECONDS)
    return time_command(command, folder, repeats=repeats)


def with_data(folder: Path) -> Path:
    folder.mkdir()
    (folder / "data.csv").write_text("x\n" + "".join(f"{value}\n" for value in range(100)))
    return folder


def cutflow(folder: Path, stages: list[str]) -> Timing:
    lines = ["stages:", "  data: {uses: read, with: {path: data.csv}}", *stages]
    (with_data(folder) / "pipeline.yaml").write_text("\n".join(lines))
    time_cutflow("run", folder, repeats=1)
    return up_to_date([CUTFLOW, "run"], folder, repeats=20)


def snakemake(folder: Path) -> Timing:
    last = ", ".join(f'"{name}.csv"' for name, _ in steps()[LINKS - 1 :: LINKS])
    rules = [
        f'rule {name}:\n  input: "{before}.csv"\n  output: "{name}.csv"\n  shell: "cp {{input}} {{output}}"\n'
        for name, before in steps()
    ]
    (with_data(folder) / "Snakefile").write_text(f"rule all:\n  input: {last}\n" + "".join(rules))
    return up_to_date(["snakemake", "--cores", "all", "--quiet"], folder, repeats=3)


def dvc(folder: Path) -> Timing:
    stages = [
        f"  {name}: {{cmd: cp {before}.csv {name}.csv, deps: [{before}.csv], outs: [{name}.csv]}}\n"
        for name, before in steps()
    ]
    (with_data(folder) / "dvc.yaml").write_text("stages:\n" + "".join(stages))
    os.environ["DVC_NO_ANALYTICS"] = "1"
    for setup in (["dvc", "init", "--no-scm"], ["dvc", "config", "core.check_update", "false"]):
        subprocess.run(setup, cwd=folder, check=True, capture_output=True)
    return up_to_date(["dvc", "repro", "--quiet"], folder, repeats=3)


def ninja(folder: Path) -> Timing:
    edges = [f"build out/{n}.csv: copy data.csv\n" for n in range(FANNED_OUT)]
    (with_data(folder) / "build.ninja").write_text("rule copy\n  command = cp $in $out\n" + "".join(edges))
    return up_to_date(["ninja"], folder, repeats=20)


def main() -> None:
    with scratch() as folder:
        chains = [
            f"  {name}: {{uses: select, in: {before}, with: {{define: {{x: x + {index}}}}}}}"
            for index, (name, before) in enumerate(steps())
        ]
        ours = cutflow(folder / "chains", chains)
        compare("200 stages, up to date", ours, "Snakemake", snakemake(folder / "snakemake"))
        compare("200 stages, up to date", ours, "DVC", dvc(folder / "dvc"))
        axis = f"{{n: {{from: 1, to: {FANNED_OUT}}}}}"
        fan = [f"  cut: {{uses: select, in: data, foreach: {axis}, with: {{cuts: [100 * x > $item.n]}}}}"]
        compare("10,000 stages, up to date", cutflow(folder / "fan", fan), "ninja", ninja(folder / "ninja"))


if __name__ == "__main__":
    main()
