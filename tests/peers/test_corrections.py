"""Called inputs against correctionlib, and against NumPy for luminosity masks."""

import gzip
import json

import correctionlib
import numpy as np
import polars as pl
import pytest

ROWS = 5000
INPUTS = [("syst", "string"), ("flavour", "int"), ("eta", "real"), ("pt", "real"), ("event", "int")]
SYSTEMATICS = ["central", "up", "down"]
FLAVOURS = [0, 4, 5]
FORMULAS = [
    "[0]+[1]*log10(x)^2-[2]/(y*y+1)",
    "max(0.0001,([0]+([1]/(pow(log10(x),2)+[2])))+exp(-y*y))",
    "-y^2+2^-1*-[0]+2^3^0.5",
    "(x<50)*[0]+(x>=50&&y>0||y==-1)*[1]+(y!=0)-(x<=20)",
    "sqrt(x)*erf(y)+abs(y)*cos(x)-sin(y)/cosh(y)+tan(0.1*y)+atan2(y,x)+min(x[0],x[1])",
    "acos(tanh(y))+asin(0.3)+atan(y)+sinh(y)+acosh(1+x)+asinh(y)+atanh(0.5)+log(x)*1.5e-2 - 3.",
]


def formula(expression, variables=("pt", "eta"), **more):
    return {"nodetype": "formula", "parser": "TFormula", "expression": expression, "variables": variables, **more}


def correction(name, data, inputs=INPUTS, **more):
    inputs = [{"name": name, "type": kind} for name, kind in inputs]
    return {"name": name, "version": 1, "inputs": inputs, "output": {"name": "w", "type": "real"}, "data": data, **more}


def category(name, content, **more):
    content = [{"key": key, "value": value} for key, value in content.items()]
    return {"nodetype": "category", "input": name, "content": content, **more}


def drawn_edges(rng, name):
    """The edges, and their number of bins. They leave some values outside."""
    low, high = {"eta": (-2.0, 2.0), "pt": (20.0, 200.0), "flavour": (0.0, 5.0)}[name]
    bins = int(rng.integers(1, 4))
    if rng.random() < 0.4:
        return {"n": bins, "low": low, "high": high}, bins
    return np.linspace(low, high, bins + 1).tolist(), bins


def drawn_node(rng, depth):
    def child():
        return drawn_node(rng, depth - 1)

    def flow():
        return ["clamp", "wrap", child()][rng.integers(3)]

    parameters = rng.uniform(0.5, 2, 3).tolist()
    match rng.integers(4) if depth == 0 else rng.integers(4, 10):
        case 0:
            return rng.normal()
        case 1:
            return formula(str(rng.choice(FORMULAS)), parameters=parameters)
        case 2:
            return {"nodetype": "formularef", "index": int(rng.integers(len(FORMULAS))), "parameters": parameters}
        case 3:
            distribution = str(rng.choice(["stdflat", "stdnormal", "normal"]))
            return {"nodetype": "hashprng", "inputs": ["pt", "event", "eta"], "distribution": distribution}
        case 4:
            name = str(rng.choice(["eta", "pt", "flavour"]))
            edges, bins = drawn_edges(rng, name)
            content = [child() for _ in range(bins)]
            return {"nodetype": "binning", "input": name, "edges": edges, "content": content, "flow": flow()}
        case 5:
            edges, bins = zip(drawn_edges(rng, "eta"), drawn_edges(rng, "pt"), strict=True)
            content = [child() for _ in range(np.prod(bins))]
            return {
                "nodetype": "multibinning",
                "inputs": ["eta", "pt"],
                "edges": edges,
                "content": content,
                "flow": flow(),
            }
        case 6:
            return category("syst", {key: child() for key in SYSTEMATICS})
        case 7:
            return category("flavour", {key: child() for key in FLAVOURS[1:]}, default=child())
        case 8:
            return {"nodetype": "transform", "input": "eta", "rule": formula("abs(y)-1"), "content": child()}
        case _:
            rule = category("flavour", {0: 4.5, 4: -0.4}, default=4.0)
            return {"nodetype": "transform", "input": "flavour", "rule": rule, "content": child()}


def drawn_rows(rng):
    """A third of the values lie on round numbers, as edges do."""
    is_round = rng.random(ROWS) < 0.3
    return {
        "syst": rng.choice(SYSTEMATICS, ROWS),
        "flavour": rng.choice(FLAVOURS, ROWS),
        "eta": np.where(is_round, rng.integers(-3, 4, ROWS), rng.uniform(-3, 3, ROWS)),
        "pt": np.where(is_round, 10 * rng.integers(1, 25, ROWS), rng.uniform(10, 250, ROWS)),
        "event": rng.integers(0, 2**62, ROWS),
    }


def called(run, folder, path, rows, calls):
    """`calls` has the arguments of each correction. Gives a column for each."""
    pl.DataFrame(rows).write_parquet(folder / "rows.parquet")
    names = {f"f{index}": name for index, name in enumerate(calls)}
    stages = {key: {"uses": "read", "with": {"path": str(path), "correction": name}} for key, name in names.items()}
    stages["rows"] = {"uses": "read", "with": {"path": "rows.parquet"}}
    define = {f"of_{key}": f"{key}({calls[name]})" for key, name in names.items()}
    stages["called"] = {
        "uses": "select",
        "in": {"table": "rows", **{key: key for key in names}},
        "with": {"define": define},
    }
    table = pl.read_parquet(run(json.dumps({"stages": stages, "publish": {"out.parquet": "called"}})) / "out.parquet")
    return {name: table[f"of_{key}"] for key, name in names.items()}


def saved(folder, corrections, **more):
    path = folder / "set.json.gz"
    path.write_bytes(gzip.compress(json.dumps({"schema_version": 2, "corrections": corrections, **more}).encode()))
    return path


def one_by_one(theirs, columns):
    """NaN where correctionlib raises."""

    def value(arguments):
        try:
            return theirs.evaluate(*arguments)
        except (RuntimeError, IndexError):
            return np.nan

    return np.array([value(arguments) for arguments in zip(*(column.tolist() for column in columns), strict=True)])


def read_by_correctionlib(path):
    return correctionlib._core.CorrectionSet.from_file(str(path))


def test_drawn_trees_of_every_node(run, tmp_path):
    rng = np.random.default_rng(0)
    generic = [formula(expression) for expression in FORMULAS]
    corrections = [correction(f"c{n}", drawn_node(rng, n % 4), generic_formulas=generic) for n in range(60)]
    path, rows = saved(tmp_path, corrections), drawn_rows(rng)
    ours = called(run, tmp_path, path, rows, {entry["name"]: ", ".join(rows) for entry in corrections})
    theirs = read_by_correctionlib(path)
    for name, values in ours.items():
        expected = one_by_one(theirs[name], rows.values())
        assert np.isfinite(expected).all()
        np.testing.assert_allclose(values, expected, rtol=1e-12, atol=1e-13, err_msg=name)


@pytest.mark.parametrize(("input_op", "output_op"), [("*", "*"), ("+", "last"), ("/", "+"), ("*", "/")])
def test_compound_corrections_on_list_items(run, tmp_path, input_op, output_op):
    rng = np.random.default_rng(1)
    steps = {"nodetype": "binning", "input": "pt", "edges": [0.0, 50.0, "inf"], "content": [1.2, 0.9], "flow": "error"}
    levels = [
        correction("one", formula("1+2/x", ["pt"]), [("pt", "real")]),
        correction("two", category("syst", {"up": steps}), [("pt", "real"), ("syst", "string")]),
        correction("three", formula("1+y*y/x"), [("eta", "real"), ("pt", "real")]),
    ]
    compound = correction("all", None, [("syst", "string"), ("pt", "real"), ("eta", "real")])
    del compound["data"], compound["version"]
    compound |= {
        "inputs_update": ["pt"],
        "input_op": input_op,
        "output_op": output_op,
        "stack": ["one", "two", "three"],
    }
    path = saved(tmp_path, levels, compound_corrections=[compound])
    counts = rng.poisson(2, 70_000)
    pt, eta = rng.uniform(10, 90, counts.sum()), rng.normal(size=len(counts))
    lists = pl.Series([part.tolist() for part in np.split(pt, np.cumsum(counts)[:-1])], dtype=pl.List(pl.Float64))
    ours = called(run, tmp_path, path, {"pt": lists, "eta": eta}, {"all": "'up', pt, eta"})["all"]
    expected = correctionlib.CorrectionSet.from_file(str(path)).compound["all"].evaluate("up", pt, eta.repeat(counts))
    assert ours.list.len().to_list() == counts.tolist()
    np.testing.assert_allclose(ours.filter(counts > 0).explode(), expected, rtol=1e-13)


def test_a_network(run, tmp_path):
    rng = np.random.default_rng(2)
    widths = [2, 5, 4, 4, 3, 2]
    layers = [
        {
            "architecture": "dense",
            "activation": name,
            "weights": rng.normal(size=a * b).tolist(),
            "bias": rng.normal(size=b).tolist(),
        }
        for name, a, b in zip(["rectified", "tanh", "sigmoid", "linear", "softmax"], widths, widths[1:], strict=False)
    ]
    inputs = [{"name": "pt", "offset": -100.0, "scale": 0.01}, {"name": "flavour", "offset": 0.0, "scale": 0.2}]
    opaque = {"inputs": inputs, "layers": layers, "outputs": ["a", "b"]}
    path = saved(
        tmp_path, [correction("net", {"nodetype": "lwtnn", "opaque": opaque, "finalizer": formula("x/y", ["b", "a"])})]
    )
    rows = drawn_rows(rng)
    ours = called(run, tmp_path, path, rows, {"net": ", ".join(rows)})["net"]
    np.testing.assert_allclose(ours, one_by_one(read_by_correctionlib(path)["net"], rows.values()), rtol=1e-12)


@pytest.mark.parametrize("file", ["jet_jerc_Summer22_V3.json.gz", "testSF2d.corr.json.gz", "corrections.json"])
def test_real_files_have_null_where_correctionlib_raises(run, tmp_path, data, file):
    rng = np.random.default_rng(3)
    path = data / "lhc" / file
    theirs = read_by_correctionlib(path)
    corrections = {name: theirs[name] for name in theirs} | dict(theirs.compound)
    # The sources of uncertainty are all alike.
    names = [
        name
        for index, name in enumerate(corrections)
        if index % 12 == 0 or any(word in name for word in ("L1", "L2", "Resolution", "ScaleFactor"))
    ]
    eta, pt = rng.uniform(-5.4, 5.4, 1000), 8 * np.exp(rng.uniform(0, 6, 1000))
    rows = {
        "JetEta": eta,
        "axis0": eta / 2,
        "JetPt": pt,
        "axis1": pt,
        "pt": pt,
        "JetPhi": rng.uniform(-3.14, 3.14, 1000),
    }
    rows |= {
        "JetA": rng.uniform(0.3, 0.7, 1000),
        "Rho": rng.uniform(0, 60, 1000),
        "run": rng.uniform(355_000, 358_000, 1000),
    }
    rows |= {
        "systematic": rng.choice(["nom", "up", "down"], 1000),
        "direction": rng.choice(["up", "down", "none"], 1000),
    }
    rows |= {"syst_name": rng.choice(["scale_var", "btag_var", "btag_var_3", "none"], 1000)}
    arguments = {name: [variable.name for variable in corrections[name].inputs] for name in names}
    ours = called(run, tmp_path, path, rows, {name: ", ".join(arguments[name]) for name in names})
    for name in names:
        expected = one_by_one(corrections[name], [rows[argument] for argument in arguments[name]])
        assert np.isfinite(expected).mean() > 0.3, name
        np.testing.assert_allclose(ours[name].to_numpy(), expected, rtol=1e-12, atol=1e-14, err_msg=name)


def test_a_real_luminosity_mask(run, tmp_path, data):
    rng = np.random.default_rng(4)
    (path,) = (data / "lhc").glob("Cert_*")
    mask = json.loads(path.read_text())
    good = {
        (int(run), block) for run, ranges in mask.items() for first, last in ranges for block in range(first, last + 1)
    }
    ends = [(int(run), end) for run, ranges in mask.items() for pair in ranges for end in pair]
    pairs = np.array(ends).repeat(9, axis=0) + rng.integers(-1, 2, (9 * len(ends), 2))
    pl.DataFrame({"run": pairs[:, 0].astype("u4"), "block": pairs[:, 1].astype("u4")}).write_parquet(
        tmp_path / "rows.parquet"
    )
    results = run(f"""
stages:
  rows: {{uses: read, with: {{path: rows.parquet}}}}
  golden: {{uses: read, with: {{path: {path}, luminosity_mask: true}}}}
  good: {{uses: select, in: {{table: rows, golden: golden}}, with: {{cuts: ['golden(run, block)']}}}}
publish: {{good.parquet: good}}
""")
    expected = [tuple(pair) for pair in pairs.tolist() if tuple(pair) in good]
    assert 0 < len(expected) < len(pairs)
    assert pl.read_parquet(results / "good.parquet").rows() == expected


def test_a_real_histogram_gives_what_the_same_map_does_in_correctionlib(run, tmp_path, data):
    rng, name = np.random.default_rng(5), "scalefactors_Tight_Electron"
    eta, pt = rng.uniform(-3, 3, ROWS), rng.uniform(0, 600, ROWS)
    pl.DataFrame({"eta": eta, "pt": pt}).write_parquet(tmp_path / "rows.parquet")
    results = run(f"""
stages:
  rows: {{uses: read, with: {{path: rows.parquet}}}}
  map: {{uses: read, with: {{path: {data}/lhc/testSF2d.histo.root, histogram: {name}}}}}
  out: {{uses: select, in: {{table: rows, sf: map}}, with: {{define: {{w: 'sf(eta, pt)', past: 'sf.outside(eta, pt)'}}}}}}
publish: {{out.parquet: out}}
""")
    ours = pl.read_parquet(results / "out.parquet")
    theirs = correctionlib.CorrectionSet.from_file(str(data / "lhc" / "testSF2d.corr.json.gz"))[name]
    np.testing.assert_allclose(ours["w"], theirs.evaluate(eta.clip(-2.49, 2.49), pt.clip(11, 499)), rtol=1e-15)
    assert ours["past"].to_list() == ((abs(eta) > 2.5) | (pt < 10) | (pt > 500)).tolist()
