"""`run`, `status`, `check` and `diff`, and what they return."""

from __future__ import annotations

import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict, TypeVar, Union

from . import _given
from ._histogram import Histogram
from ._program import Answer, call
from ._progress import Shown
from ._results import Figure, Page, Result

if TYPE_CHECKING:
    from typing_extensions import Unpack

Where = Union[str, "os.PathLike[str]"]
# A file's path, a pipeline's text, or a dict of its sections.
Pipeline = Union[Where, Mapping[str, Any]]
Stages = Union[str, Sequence[str]]
Record = TypeVar("Record")

DEFAULT_FILE = "pipeline.yaml"
FLAGS = ("cache", "out", "jobs", "remote", "executor", "site", "trace")
CLASSES: dict[str, type[Result]] = {"histogram": Histogram, "figure": Figure, "page": Page}


class Options(TypedDict, total=False):
    """The keywords that every command takes. From `cache` on, they are the flags of the command line."""

    # Values for the pipeline's `params`, by their dotted names.
    params: Mapping[str, Any]
    # Tables, each of which stands for the stage of its name.
    inputs: Mapping[str, Any]
    # What a dict or a text is called in messages, and so which folder of results/ it publishes in.
    name: str
    # Whether to show progress, or a function to tell it to.
    progress: Shown
    cache: Where
    out: Where
    jobs: int
    remote: str
    push: bool
    executor: Literal["local", "slurm", "htcondor"]
    site: Where
    trace: Where


class Session:
    """A pipeline with all that it was given, so that the program can be asked about it again."""

    def __init__(self, pipeline: Pipeline, options: Options) -> None:
        if unknown := sorted(set(options) - set(Options.__annotations__)):
            raise TypeError(f"there is no keyword `{unknown[0]}`. A parameter is set with params={{{unknown[0]!r}: …}}")
        self.folder = os.getcwd()
        self.progress = options.get("progress", True)
        self.heard: set[str] = set()
        self.texts: dict[str, str] = {}
        if isinstance(pipeline, Mapping) or (isinstance(pipeline, str) and "\n" in pipeline):
            self.file = f"{options.get('name', 'python')}.yaml"
            if os.path.exists(self.file):
                raise ValueError(f"{self.file} is a file, whose results this would replace. Give another `name`")
            self.texts[self.file] = pipeline if isinstance(pipeline, str) else _given.as_yaml(pipeline)
        else:
            self.file = os.path.expanduser(pipeline)
            if not self.file.lower().endswith((".yaml", ".yml")):
                raise ValueError(f"{self.file} is not a pipeline, whose name ends in .yaml")
        given: Mapping[str, Any] = options
        self.flags = [f"--{flag}={given[flag]}" for flag in FLAGS if given.get(flag) is not None]
        self.inputs: dict[str, str] = {}
        if tables := options.get("inputs"):
            self.write_inputs(tables, options.get("executor") or os.environ.get("CUTFLOW_EXECUTOR", "local"))

    def write_inputs(self, tables: Mapping[str, Any], executor: str) -> None:
        # A cluster's nodes see the working folder, and not this machine's /tmp.
        folder = tempfile.mkdtemp(prefix=".cutflow-inputs-", dir=None if executor == "local" else self.folder)
        weakref.finalize(self, remove_own, folder, os.getpid())
        for number, (name, table) in enumerate(tables.items()):
            self.inputs[name] = os.path.join(folder, f"{number}.arrow")
            _given.write_table(name, table, self.inputs[name])

    def ask(self, command: str, flags: Sequence[str], stages: Stages, wanted: object = None) -> Answer:
        words = [self.file, *([stages] if isinstance(stages, str) else stages)]
        request = {"texts": self.texts, "inputs": self.inputs, "wanted": wanted or {}}
        answer = call([command, "--driven", *self.flags, *flags, "--", *words], request, self.folder, self.progress)
        answer.warn(self.heard)
        return answer


def remove_own(folder: str, owner: int) -> None:
    # A forked worker has a copy of the session, and may end first.
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)


def records(kind: type[Record], entries: Sequence[Mapping[str, Any]]) -> list[Record]:
    return [kind(**{field.name: entry[field.name] for field in fields(kind)}) for entry in entries]  # type: ignore[arg-type]


@dataclass(frozen=True)
class Stage:
    """What became, or would become, of one instance of a stage."""

    name: str
    status: Literal["cached", "will_run", "may_run", "ran", "failed", "skipped"]
    seconds: float
    reason: str
    warnings: list[str]


class Run:
    """A finished run. `run["fit.figure@bin=2"]` is an output, named as on the command line."""

    def __init__(self, session: Session, params: list[str], answer: Answer) -> None:
        opened = answer.events["opened"]
        # Its results stay those of the files as they were, whatever is edited later.
        session.texts = opened["texts"]
        session.flags = [flag for flag in session.flags if not flag.startswith("--trace=")]
        self._session, self._params, self._state = session, params, answer.events["state"]
        self._names: list[str] = opened["stages"]
        self._summary = "\n".join(line for line in answer.lines if line not in session.heard)
        self._results: dict[str, Result] = {}
        self.stages = {stage.name: stage for stage in records(Stage, answer.json()["stages"])}
        # The folder of the published files.
        self.out = Path(session.folder, opened["out"])

    def __getitem__(self, name: str) -> Result:
        # A result must not lead back to its run, or the run's input files would wait for the garbage collector.
        session, params, state = self._session, self._params, self._state

        def fetch(form: object) -> Answer:
            return session.ask("fetch", params, name, {"state": state, "form": form})

        if name not in self._results:
            glance = fetch("glance")
            self._results[name] = CLASSES.get(glance.events["about"]["holds"], Result)(name, fetch, glance)
        return self._results[name]

    def histogram(self, name: str) -> Histogram:
        """As `run[name]`, for a type checker to know what it is."""
        result = self[name]
        if not isinstance(result, Histogram):
            raise TypeError(f"`{name}` is not a histogram")
        return result

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def _ipython_key_completions_(self) -> list[str]:
        return self._names

    def __repr__(self) -> str:
        return self._summary


@dataclass(frozen=True, repr=False)
class Forecast:
    """What a run would do."""

    stages: dict[str, Stage]
    _text: str

    @property
    def is_up_to_date(self) -> bool:
        """Whether every stage is cached."""
        return all(stage.status == "cached" for stage in self.stages.values())

    def __repr__(self) -> str:
        return self._text


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    # False for a known disagreement, which does not fail.
    enforced: bool
    summary: str


@dataclass(frozen=True, repr=False)
class Checks:
    """The verdicts. It is true unless an enforced check failed, so `assert cutflow.check(…)` is a test."""

    checks: dict[str, Check]
    run: Run
    _text: str

    def __bool__(self) -> bool:
        return all(check.passed or not check.enforced for check in self.checks.values())

    def __repr__(self) -> str:
        return self._text


@dataclass(frozen=True)
class Cell:
    row: str
    column: str
    old: Any
    new: Any


@dataclass(frozen=True, repr=False)
class Diff:
    """How two variants differ. It is true if a table does."""

    settings: list[str]
    tables: dict[str, list[Cell]]
    _text: str

    def __bool__(self) -> bool:
        return bool(self.tables)

    def __repr__(self) -> str:
        return self._text


def switches(**given: object) -> list[str]:
    return [f"--{name.replace('_', '-')}" for name, is_on in given.items() if is_on]


def run(
    pipeline: Pipeline = DEFAULT_FILE,
    stages: Stages = (),
    *,
    force: bool = False,
    keep_going: bool = False,
    **options: Unpack[Options],
) -> Run:
    """Brings the stages up to date, by default all, and publishes their results. `force` runs them even if cached."""
    session, params = Session(pipeline, options), _given.assignments("--set", options.get("params"))
    on = switches(force=force and stages, force_all=force and not stages, keep_going=keep_going)
    return Run(session, params, session.ask("run", [*params, *on, *switches(json=1, push=options.get("push"))], stages))


def status(pipeline: Pipeline = DEFAULT_FILE, stages: Stages = (), **options: Unpack[Options]) -> Forecast:
    """Says what would run, and why."""
    flags = [*_given.assignments("--set", options.get("params")), "--json"]
    answer = Session(pipeline, options).ask("status", flags, stages)
    return Forecast({stage.name: stage for stage in records(Stage, answer.json()["stages"])}, answer.events["text"])


def check(
    pipeline: Pipeline = DEFAULT_FILE, checks: Stages = (), *, update: bool = False, **options: Unpack[Options]
) -> Checks:
    """Runs, and judges the pipeline's `checks`. `update` first stores the current tables as the references."""
    session, params = Session(pipeline, options), _given.assignments("--set", options.get("params"))
    answer = session.ask("check", [*params, *switches(json=1, update=update, push=options.get("push"))], checks)
    verdicts = records(Check, answer.json()["checks"])
    return Checks({verdict.name: verdict for verdict in verdicts}, Run(session, params, answer), answer.events["text"])


def diff(
    pipeline: Pipeline = DEFAULT_FILE,
    stages: Stages = (),
    *,
    rev: str | None = None,
    both: Mapping[str, Any] | None = None,
    **options: Unpack[Options],
) -> Diff:
    """Compares the pipeline with its variant of `params`, or with a git revision. `both` are parameters of both."""
    if not rev and not options.get("params"):
        raise ValueError("say what to compare the pipeline with: `params` or `rev`")
    flags = [*_given.assignments("--set", options.get("params")), *_given.assignments("--both", both)]
    flags += [*([f"--rev={rev}"] if rev else []), *switches(json=1, push=options.get("push"))]
    answer = Session(pipeline, options).ask("diff", flags, stages)
    found = answer.json()
    tables = {table["name"]: records(Cell, table["cells"]) for table in found["tables"]}
    return Diff(found["settings"], tables, answer.events["text"])
