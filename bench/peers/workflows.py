"""One small workflow, written for cutflow, Snakemake, DVC and ninja: chains of stages that each add to a column."""

import os
import time
from dataclasses import dataclass
from pathlib import Path

LINKS = 10
# Until a file is this old its hash is not remembered, by cutflow or by DVC.
SETTLE_SECONDS = 2.1
ADD = "awk -v n={n} 'NR == 1 {{ print; next }} {{ print {field} + n }}' {source} > {target}"
DVC_CONFIG = "[core]\nno_scm = True\ncheck_update = false\nanalytics = false\n"

os.environ["DVC_NO_ANALYTICS"] = "1"


@dataclass(frozen=True)
class Step:
    name: str
    source: str
    amount: int

    def command(self, dollar: str = "$") -> str:
        return ADD.format(n=self.amount, field=f"{dollar}1", source=f"{self.source}.csv", target=f"{self.name}.csv")


def chains(stages: int, tweak: int = 0) -> list[Step]:
    """`tweak` is added to the middle stage of the first chain."""

    def step(chain: int, link: int) -> Step:
        amount = chain * LINKS + link + (tweak if (chain, link) == (0, LINKS // 2) else 0)
        return Step(f"s{chain}_{link}", f"s{chain}_{link - 1}" if link else "data", amount)

    return [step(chain, link) for chain in range(stages // LINKS) for link in range(LINKS)]


def last(steps: list[Step]) -> list[str]:
    return [step.name for step in steps[LINKS - 1 :: LINKS]]


def settle(path: Path) -> None:
    time.sleep(max(0, SETTLE_SECONDS - (time.time() - path.stat().st_ctime)))


def write_cutflow(folder: Path, steps: list[Step]) -> None:
    lines = ["stages:", "  data: {uses: read, with: {path: data.csv}}"]
    lines += [f"  {s.name}: {{uses: select, in: {s.source}, with: {{define: {{x: x + {s.amount}}}}}}}" for s in steps]
    lines += ["publish:", *(f"  {name}.csv: {name}" for name in last(steps))]
    (folder / "pipeline.yaml").write_text("\n".join(lines))


def write_snakemake(folder: Path, steps: list[Step]) -> None:
    def rule(step: Step) -> str:
        shell = step.command().replace("{", "{{").replace("}", "}}")
        return f'rule {step.name}:\n  input: "{step.source}.csv"\n  output: "{step.name}.csv"\n  shell: "{shell}"\n'

    wanted = ", ".join(f'"{name}.csv"' for name in last(steps))
    (folder / "Snakefile").write_text(f"rule all:\n  input: {wanted}\n" + "".join(map(rule, steps)))


def write_dvc(folder: Path, steps: list[Step]) -> None:
    stages = [f'  {s.name}: {{cmd: "{s.command()}", deps: [{s.source}.csv], outs: [{s.name}.csv]}}\n' for s in steps]
    (folder / "dvc.yaml").write_text("stages:\n" + "".join(stages))
    (folder / ".dvc").mkdir(exist_ok=True)
    (folder / ".dvc/config").write_text(DVC_CONFIG)


def write_ninja(folder: Path, steps: list[Step]) -> None:
    edges = [f"build {s.name}.csv: run {s.source}.csv\n  line = {s.command('$$')}\n" for s in steps]
    (folder / "build.ninja").write_text("rule run\n  command = $line\n" + "".join(edges))


# How each is written and run.
ENGINES = {
    "Snakemake": (write_snakemake, "snakemake --cores all --quiet"),
    "DVC": (write_dvc, "dvc repro --quiet"),
    "ninja": (write_ninja, "ninja"),
}
