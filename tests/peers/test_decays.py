"""`fit_decay` against the truth of simulated chains: exact without noise, and with unit pulls and a flat P(chi2)."""

import json

import numpy as np
import polars as pl
import pytest
from particle import Particle
from scipy.stats import chi2

EVENTS = 12_000
FIELD = [0.3, -0.2, 2.0]


def tracks(**particles):
    return {name: {"particle": particle} for name, particle in particles.items()}


def earlier(particle, constrain_mass=False):
    return {"first": {"from": "first", "particle": particle, "constrain_mass": constrain_mass}}


LAMBDA = {"products": tracks(p="p+", pi="pi-")}
D0 = {"products": tracks(k="K-", pi="pi+")}
XI = "Xi- -> (Lambda -> p+ pi-) pi-"
# The decay, its mass, the degrees of freedom, the earlier fit if there is one, and the last fit.
CASES = {
    "xi": (XI, 1.32171, 2, LAMBDA, {"products": earlier("Lambda", True) | tracks(last="pi-")}),
    "xi, with a free Lambda mass": (XI, 1.32171, 1, LAMBDA, {"products": earlier("Lambda") | tracks(last="pi-")}),
    "xi, pointing": (
        XI,
        1.32171,
        4,
        LAMBDA,
        {"products": earlier("Lambda", True) | tracks(last="pi-"), "constrain_pointing": True},
    ),
    "omega": (
        "Omega- -> (Lambda -> p+ pi-) K-",
        1.67245,
        2,
        LAMBDA,
        {"products": earlier("Lambda", True) | tracks(last="K-")},
    ),
    "d0": ("D0 -> K- pi+", 1.86484, 1, None, D0),
    "d0, pointing": ("D0 -> K- pi+", 1.86484, 3, None, D0 | {"constrain_pointing": True}),
    "d+": ("D+ -> K- pi+ pi+", 1.86966, 3, None, {"products": tracks(k="K-", pi1="pi+", pi2="pi+")}),
    "d*+": ("D*+ -> (D0 -> K- pi+) pi+", 2.01027, 2, D0, {"products": earlier("D0", True) | tracks(last="pi+")}),
    "hypertriton": ("hypertriton -> He3 pi-", 2.991166, 1, None, {"products": tracks(he="He3", pi="pi-")}),
    "conversion": ("gamma -> e+ e-", None, 3, None, {"products": tracks(pos="e+", neg="e-"), "collinear": True}),
    "b+, through a resonance": (
        "B+ -> (J/psi -> mu+ mu-) K+",
        5.27941,
        3,
        {"products": tracks(pos="mu+", neg="mu-")},
        {"products": earlier("J/psi", True) | tracks(last="K+")},
    ),
    "six prongs": (
        "B0 -> K+ pi- p+ p- mu+ mu-",
        5.27972,
        9,
        None,
        {"products": tracks(a="K+", a2="pi-", a3="p+", a4="p-", a5="mu+", a6="mu-")},
    ),
}


def fitted(run, case, events, noise):
    """The fits of the simulated decays beside their truth, and the share of the decays that has one."""
    decay, _, _, first, last = CASES[case]
    errors = {"position": 0.002, "angle": 0.001, "momentum": 0.01}
    simulation = {"events": events, "prompt": 0, "field": FIELD, "decays": [{"decay": decay, "per_event": 1}]}
    simulation |= {"resolution": {name: error * noise for name, error in errors.items()}, "vertex_error": 0.001 * noise}
    # One decay to an event is enough. Without noise, the fit is still told of the usual errors.
    chosen = {"cuts": [f"particle < {len(decay.replace('->', '').split())}"]}
    if noise < 1:
        chosen["drop"] = ["cov_*"]
    common = {"field": FIELD, "conjugate": True, "daughters": ["particle*"], "resolution": errors}
    inputs = {"tracks": "tracks", "vertices": "source.vertices"}
    stages = {
        "source": {"uses": "simulate_decays", "with": simulation},
        "tracks": {"uses": "select", "in": "source.tracks", "with": chosen},
    }
    daughters = [f"particle_{name}" for name in last["products"]]
    if first:
        stages["first"] = {"uses": "fit_decay", "in": inputs, "with": common | first}
        inputs = inputs | {"first": "first"}
        daughters[:1] = [f"particle_{name}_first" for name in first["products"]]
    stages["last"] = {"uses": "fit_decay", "in": inputs, "with": common | last | {"extra": ["?_error"]}}
    stages["labelled"] = {
        "uses": "label",
        "in": {"table": "last", "truth": "source.particles"},
        "with": {"decay": decay, "daughters": daughters, "test_fraction": 0},
    }
    folder = run(json.dumps({"stages": stages, "publish": {"a.parquet": "labelled", "b.parquet": "source.particles"}}))
    found, truth = pl.read_parquet(folder / "a.parquet").filter("label"), pl.read_parquet(folder / "b.parquet")
    parents = truth.filter(pl.col("particle") == 0, "reconstructed").select("event", "decay_length")
    products = truth.filter(pl.col("parent") == 0).group_by("event")
    momentum = pl.col("px", "py", "pz")
    sizes = (pl.col("px") ** 2 + pl.col("py") ** 2 + pl.col("pz") ** 2).sqrt()
    # Two electrons in one direction have the mass that their shares of the momentum give.
    mass = CASES[case][1] or 0.000510999 * sizes.sum() / sizes.product().sqrt()
    truth = parents.join(products.agg(pl.col("x", "y", "z").first(), momentum.sum(), mass=mass), on="event")
    both = found.join(truth, on="event", suffix="_true")
    assert len(truth) > 0.3 * events
    return both, len(both) / len(truth)


@pytest.mark.parametrize("case", CASES)
def test_a_chain_without_noise_comes_back_exact(run, case):
    both, share = fitted(run, case, 500, noise=1e-12)
    assert share == 1
    for column in ["x", "y", "z", "decay_length", "px", "py", "pz", "mass"]:
        np.testing.assert_allclose(both[column], both[f"{column}_true"], rtol=0, atol=1e-6, err_msg=column)
    assert both["chi2"].max() < 1e-6 and both["b"].max() < 1e-6 and both["cos_pointing"].abs().min() > 0


@pytest.mark.parametrize("case", CASES)
def test_the_pulls_are_unit_gaussians_and_the_probability_is_flat(run, case):
    both, share = fitted(run, case, EVENTS, noise=1)
    assert share > 0.99
    errors = {name: both[f"{name}_error"] for name in ["mass", "x", "y", "z", "decay_length"]}
    errors |= {name: both[f"cov_{name}_{name}"].sqrt() for name in ["px", "py", "pz"]}
    for name, error in errors.items():
        pulls = ((both[name] - both[f"{name}_true"]) / error).to_numpy()
        # Where two tracks come within their errors of each other twice, nothing tells which place is right.
        core = pulls[np.abs(pulls) < 5]
        assert len(core) > 0.99 * len(pulls) and abs(core.mean()) < 0.06 and abs(core.std() - 1) < 0.05, name
    assert (both["ndof"] == CASES[case][2]).all()
    for column, degrees in [("chi2", CASES[case][2]), ("ip_chi2", 2)]:
        tenths = np.histogram(chi2.sf(both[column], degrees), 10, (0, 1))[0]
        assert np.abs(tenths / tenths.mean() - 1).max() < 4.5 / np.sqrt(tenths.mean()), (column, tenths)


def test_the_particles_have_the_masses_and_charges_of_the_pdg(run, tmp_path):
    codes = [11, 13, 15, 211, 321, 323, 411, 413, 431, 521, 541, 2212, 3112, 3222, 3312, 3334, 4122, 4232]
    codes += [22, 23, 111, 113, 130, 221, 223, 310, 313, 333, 421, 423, 443, 511, 531, 553, 100443]
    codes += [2112, 3122, 3212, 3322, 4132, 4332, 5122, 1000010020, 1000010030, 1000020030, 1000020040]
    rows = ["event,charge,x,y,z,px,py,pz"]
    rows += [f"1,{charge},0,0,0,{1e-9 * charge},1e-9,0" for charge in (-1, 0, 1)] + ["1,0,0,0,0,0,0,1e-9"]
    (tmp_path / "tracks.csv").write_text("\n".join(rows))
    stages = {"tracks": {"uses": "read", "with": {"path": "tracks.csv"}}}
    settings = {"products": tracks(a="$item.code", photon="gamma"), "field": [0, 0, 0], "primary_vertex": [0, 0, 0]}
    settings |= {"resolution": {"position": 0.01, "angle": 0.001, "momentum": 0.01}, "keep": ["mass", "charge"]}
    settings["products"]["first"] = settings["products"].pop("a")
    stages["fits"] = {"uses": "fit_decay", "in": "tracks", "foreach": {"code": codes}, "with": settings}
    stages["all"] = {"uses": "select", "in": "fits@*"}
    found = pl.read_parquet(run(json.dumps({"stages": stages, "publish": {"all.parquet": "all"}})) / "all.parquet")
    assert found["code"].n_unique() == len(codes)
    for code, mass, charge in found.select("code", "mass", "charge").iter_rows():
        particle = Particle.from_pdgid(int(code))
        # The package gives the masses of atoms.
        electrons = 0.511 * particle.charge if particle.pdgid.is_nucleus and int(code) > 10**9 else 0
        assert charge == particle.charge and abs(1000 * mass - (particle.mass - electrons)) < 0.02, particle


IN_MEV = """
stages:
  source:
    uses: simulate_decays
    with: {events: 400, prompt: 10, vertex_error: 0, decays: [{decay: Xi- -> (Lambda -> p+ pi-) pi-, per_event: 1}]}
  stored:
    uses: select
    in: source.tracks
    with:
      define: {d0: 0, z0: 0, phi: 'atan2(py, px)', theta: 'atan2(hypot(px, py), pz)', vx: 10 * x, vy: 10 * y, vz: 10 * z,
               q_over_p: charge / 1000 / sqrt(px**2 + py**2 + pz**2)}
      keep: [event, d0, z0, phi, theta, q_over_p, vx, vy, vz]
  tracks: {uses: convert_tracks, in: stored, with: {form: perigee, units: {length: mm, momentum: MeV}}}
  vertices: {uses: select, in: source.vertices, with: {define: {x: 10 * x, y: 10 * y, z: 10 * z}}}
  lambdas:
    uses: fit_decay
    in: {tracks: tracks, vertices: vertices}
    with: &common
      products: {p: {particle: p+}, pi: {particle: pi-}}
      conjugate: true
      field: [0, 0, 2]
      resolution: {position: 0.02, angle: 0.001, momentum: 0.01}
      cuts: [1105 < mass < 1126, chi2 < 10, d > 5]
  xis:
    uses: fit_decay
    in: {tracks: tracks, lambdas: lambdas, vertices: vertices}
    foreach: {pairs: [opposite, same_sign, rotated, mixed]}
    with:
      <<: *common
      products:
        lambda: {from: lambdas, particle: lambda, constrain_mass: true}
        bachelor: {particle: pi-, cuts: [ip_chi2 > 4]}
      pairs: $item.pairs
      cuts: [chi2 < 1000]
publish: {xis.parquet: xis@*}
"""


def test_converted_tracks_bring_their_units_and_the_backgrounds_have_no_peak(run):
    found = pl.read_parquet(run(IN_MEV) / "xis.parquet")
    in_peak = dict(
        found.group_by("pairs").agg((((pl.col("mass") - 1321.71).abs() < 5) & (pl.col("chi2") < 10)).sum()).rows()
    )
    assert in_peak.pop("opposite") > 300
    assert len(in_peak) == 3 and max(in_peak.values()) < 15, in_peak


def test_a_plane_of_material_adds_highlands_scattering_to_a_track_that_crosses_it(run, tmp_path):
    (tmp_path / "tracks.csv").write_text("event,charge,x,y,z,px,py,pz\n1,1,0,0,100,0,0,2\n1,-1,30,0,40,0.3,0,0.4\n")
    settings = {"decay": "k0s", "field": [0, 0, 0], "primary_vertex": [0, 1, 0], "extra": ["ip_chi2_*"]}
    settings["resolution"] = {"position": 0.01, "angle": 0, "momentum": 0.01}
    # The second track passes outside the disc, and is given before the far plane.
    settings["material"] = [{"z": 20, "radiation_lengths": 0.1, "radius": 5}, {"z": 50, "radiation_lengths": 0.04}]
    stages = {"tracks": {"uses": "read", "with": {"path": "tracks.csv"}}}
    stages["v0"] = {"uses": "fit_v0", "in": "tracks", "with": settings}
    found = pl.read_parquet(run(json.dumps({"stages": stages, "publish": {"v0.parquet": "v0"}})) / "v0.parquet")

    def angle(thickness):
        return 0.0136 * np.hypot(2, 0.13957) / 4 * np.sqrt(thickness) * (1 + 0.038 * np.log(thickness))

    variance = 0.01**2 + (20 * angle(0.1)) ** 2 + (50 * angle(0.04)) ** 2
    np.testing.assert_allclose(found.select("ip_chi2_pos", "ip_chi2_neg").row(0), [1 / variance, 1e4], rtol=1e-6)


@pytest.mark.parametrize("decay", ["gamma", {"masses": [0.000511, 0.000511]}], ids=["collinear", "free"])
def test_fit_v0_keeps_conversions(run, decay):
    simulation = {
        "events": 3000,
        "prompt": 0,
        "field": [0, 0, 0.5],
        "decays": [{"decay": "gamma -> e+ e-", "per_event": 1}],
    }
    stages = {
        "source": {"uses": "simulate_decays", "with": simulation},
        "tracks": {"uses": "select", "in": "source.tracks", "with": {"cuts": ["particle < 3"]}},
        "v0": {
            "uses": "fit_v0",
            "in": {"tracks": "tracks", "vertices": "source.vertices"},
            "with": {"decay": decay, "field": [0, 0, 0.5], "cuts": ["chi2 < 20"]},
        },
    }
    flow = pl.read_parquet(run(json.dumps({"stages": stages, "publish": {"a.parquet": "v0.cutflow"}})) / "a.parquet")
    assert flow["passed"][0] > 1000 and flow["efficiency"][-1] > 0.99
