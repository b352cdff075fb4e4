"""Generated expressions against ROOT and against Python: each has the same values, or is refused with advice.

The comparison with ROOT runs if `root` is on the PATH.
"""

import json
import math
import random
import re
import shutil
import subprocess

import numpy as np
import polars as pl
import pytest
from conftest import PROGRAM

ROOT = shutil.which("root")
COUNT = 3000
ROWS = 24
BATCH = 100
READ = "  rows: {uses: read, with: {path: rows.parquet}}"
# The types that RDataFrame would give the columns. Lists are equally long within a row, and never empty.
TYPES = {"n": "int", "k": "int", "m": "Long64_t", "x": "double", "y": "double", "ok": "bool"}
TYPES |= {"pt": "RVecD", "id": "RVecI", "at": "RVecI"}

# Each letter in braces is an operand: Condition, Integer, Float, any Number, or a list of those (c, i, f).
# Operands get no parentheses of their own, so the three parsers have to agree on precedence.
SHARED = {
    "C": ["ok", "{N} < {N}", "{N} >= {N}", "{I} == {I}", "{I} != {I}", "({C})", "({C}) == ({C})", "({C}) & ({C})"],
    "I": [
        *["{I} + {I}", "{I} - {I}", "{I} * {I}", "({I} % k)", "({I} % 4)", "({I} % -3)", "-({I})", "({I})", "({I})"],
        *[
            "({I} & {I})",
            "({I} | {I})",
            "{I} & 6",
            "(k << 2)",
            "({I} >> 1)",
            "(k + 1 << k - 1)",
            "({I} & ~2)",
            "abs({I})",
            "int({F})",
        ],
        *["({C}) * {I}", "0x1f"],
    ],
    "F": ["{F} + {N}", "{N} - {F}", "{F} * {N}", "({N}) / y", "-({F})", "({F})", "abs({F})", "pow({F}, 2)", "2.5e-1"],
    "c": ["({f}) > ({N})", "({i}) == ({I})", "({c}) & ({c})"],
    "i": ["({i}) + ({I})", "({i}) & 2", "({i}) % 3", "({c}) * ({c})"],
    "f": ["({f}) * ({F})", "abs({f})", "({f}) - ({f})"],
}
SHARED["C"] += ["{I} / k % 10 == {I}", "{I} / 2 == {I}", "abs({C})", "{N} < {N} > {N}", "{I} > 0 == {I} > 0"]
IN_ROOT = {
    "C": ["{C} && {C}", "{C} || {C}", "!({C})", "!({I})", "({I}) && {C}", "{I} == 1 || 3", "Any({c})", "All({c})"],
    "I": ["Sum({i})", "Sum({c})", "Max({i})", "int(ArgMax({f}))", "id[0]", "int(({I}) / k)", "int(fmod({I}, k))"],
    "F": [
        *["std::round({F})", "TMath::Abs(1.0 * ({N}))", "sqrt(fabs({F}))", "TMath::ATan2({N}, y)", "floor({F})"],
        *["x * 0.1f", "Sum(({f})[{c}])", "Sum(pt[{i}])", "Min({f})", "Sum(Take({f}, at))", "TMath::Pi()"],
    ],
    "c": ["({c}) && ({c})", "!({c})"],
}
IN_PYTHON = {
    "C": [
        *["{C} and {C}", "{C} or {C}", "(not {C})", "{I} == 1 or 3", "({N} < {N} <= {N})", "({I} in [1, 2, -3])"],
        *["any({c})", "all({c})"],
    ],
    "I": ["{I} // k", "({I}) // -2", "k**2", "-k**2", "sum({i})", "max({i})", "len(pt[{c}])", "id[-1]"],
    "F": [
        *["({I}) / k", "({F}) % y", "({F}) // y", "float(round({F}))", "math.sqrt(abs({F}))", "min({F}, {F})"],
        *["sum(({f})[{c}])", "sum(pt[at])", "np.mean({f})", "sum(np.take({f}, at))", "2**-k"],
    ],
    "c": ["~({c})"],
}
LEAVES = {
    "C": ["ok", "n > 0", "x < y"],
    "I": ["n", "k", "m", "2", "7"],
    "F": ["x", "y", "0.5"],
    "c": ["pt > 20"],
    "i": ["id", "at"],
    "f": ["pt"],
}


def generate(own_forms):
    rng = random.Random(0)

    def expression(kind, depth):
        kind = rng.choice("IF") if kind == "N" else kind
        form = rng.choice(SHARED[kind] + own_forms.get(kind, []) if depth > 0 else LEAVES[kind])
        return re.sub(r"\{(\w)\}", lambda operand: expression(operand[1], depth - rng.choice([1, 1, 2])), form)

    sources = {}
    while len(sources) < COUNT:
        sources[expression(rng.choice("CIF"), 3)] = None
    return list(sources)


def table():
    """Halves, zeros and both signs abound. `k` and `y` are divisors, and `at` holds positions."""
    rng = np.random.default_rng(0)
    lengths = rng.integers(1, 4, ROWS)
    return pl.DataFrame(
        {
            "n": rng.integers(-6, 7, ROWS, dtype="i4"),
            "k": rng.integers(1, 6, ROWS, dtype="i4"),
            "m": rng.choice([11, -11, 13, 211, 511, -521], ROWS),
            "x": rng.integers(-8, 9, ROWS) / 2,
            "y": rng.choice([-2, -0.25, 0.5, 4], ROWS),
            "ok": rng.random(ROWS) < 0.5,
            "pt": [(rng.integers(20, 200, length) / 4).tolist() for length in lengths],
            "id": [rng.integers(-1, 7, length).tolist() for length in lengths],
            "at": [rng.integers(0, length, length).tolist() for length in lengths],
        }
    )


def refusals_of(folder, sources):
    """The message for each expression that is refused, before any work or on the rows. Each has a stage and a line."""
    refusals = {}
    while True:
        left = [source for source in sources if source not in refusals]
        # A definition is computed only if something reads it.
        settings = [f"define: {{e: '{e}'}}, sort: [e]" for e in left]
        stages = [f"  e{n}: {{uses: select, in: rows, with: {{{own}}}}}" for n, own in enumerate(settings)]
        (folder / "probe.yaml").write_text("\n".join(["stages:", *stages, READ]))
        command = [PROGRAM, "run", "probe.yaml", "--keep-going", "--json"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        mistakes = re.findall(r"error: (.*)\n *--> probe.yaml:(\d+)", done.stderr)
        if not mistakes:
            failed = [stage for stage in json.loads(done.stdout)["stages"] if stage["status"] == "failed"]
            return refusals | {left[int(stage["name"][1:])]: stage["reason"] for stage in failed}
        refusals |= {left[int(line) - 2]: message for message, line in mistakes}


def in_root(folder, sources):
    """Compiles them as RDataFrame's Define does, as C++ with the columns for arguments."""

    def literal(value):
        return json.dumps(value).replace("[", "{").replace("]", "}")

    arguments = ", ".join(f"const {kind} &{name}" for name, kind in TYPES.items())
    lines = ["#include <ROOT/RVec.hxx>", "#include <TMath.h>", "using namespace ROOT;", "using namespace ROOT::VecOps;"]
    lines += ['#pragma clang diagnostic ignored "-Weverything"', "#pragma cling optimize(0)"]
    lines += [f"void row({arguments}) {{", *(f'printf("%.17g ", double({source}));' for source in sources)]
    lines += ['puts("");', "}", "void compare() {"]
    lines += [f"row({', '.join(map(literal, row))});" for row in table().select(TYPES.keys()).rows()]
    (folder / "compare.C").write_text("\n".join([*lines, "}"]))
    done = subprocess.run(
        [ROOT, "-l", "-b", "-q", "compare.C"], cwd=folder, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr[:3000]
    return np.array([line.split() for line in done.stdout.splitlines()[-ROWS:]], dtype=float).T.tolist()


def in_python(sources):
    rows = [
        {name: np.array(value) if isinstance(value, list) else value for name, value in row.items()}
        for row in table().rows(named=True)
    ]
    return [[float(eval(source, {"np": np, "math": math}, row)) for row in rows] for source in sources]


def assert_equal_or_refused(run, folder, sources, theirs_of):
    table().write_parquet(folder / "rows.parquet")
    refusals = {}
    for start in range(0, COUNT, BATCH):
        refusals |= refusals_of(folder, sources[start : start + BATCH])
    assert 200 < len(refusals) < COUNT / 2
    for refusal in refusals.values():
        assert re.search("[Ww]rite|parenthes|needs two|is wanted|[Cc]ompare ", refusal), refusal

    accepted = [source for source in sources if source not in refusals]
    stage = {"uses": "select", "in": "rows", "with": {"define": {f"e{n}": e for n, e in enumerate(accepted)}}}
    results = run(f"stages:\n{READ}\n  all: {json.dumps(stage)}\npublish: {{all.parquet: all}}")
    ours = pl.read_parquet(results / "all.parquet")
    different = [
        source
        for n, (source, theirs) in enumerate(zip(accepted, theirs_of(accepted), strict=True))
        if not np.allclose(ours[f"e{n}"].cast(pl.Float64), theirs, rtol=1e-12, atol=1e-12, equal_nan=True)
    ]
    assert not different, sorted(different, key=len)[:20]


@pytest.mark.skipif(ROOT is None, reason="needs ROOT")
def test_expressions_in_root_s_spelling(run, tmp_path):
    assert_equal_or_refused(run, tmp_path, generate(IN_ROOT), lambda accepted: in_root(tmp_path, accepted))


def test_expressions_in_python_s_spelling(run, tmp_path):
    assert_equal_or_refused(run, tmp_path, generate(IN_PYTHON), in_python)
