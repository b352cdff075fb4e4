"""`convert_tracks` against each experiment's definition of its parameters, numerical Jacobians, and real files."""

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import uproot

STATE = ["x", "y", "z", "px", "py", "pz"]
TRACKS = 300
FIELD = -1.5
# GeV for each tesla and mm.
RIGIDITY = 2.99792458e-4


def direction(state):
    """The azimuth, pt and p."""
    pt = np.hypot(state[3], state[4])
    return np.arctan2(state[4], state[3]), pt, np.hypot(pt, state[5])


def left_of_track(state):
    return (state[1] * state[3] - state[0] * state[4]) / direction(state)[1]


# Each gives the stored parameters of a state, which is the inverse of what is tested.
def perigee(state, charge, _):
    phi, pt, p = direction(state)
    return {
        "d0": left_of_track(state),
        "z0": state[2],
        "phi": phi,
        "theta": np.arctan2(pt, state[5]),
        "q_over_p": charge / p,
    }


def cms(state, charge, origin):
    """The distances are in the curvilinear frame of the track as it was fitted."""
    phi, pt, p = direction(state)
    along = origin[3:] / direction(origin)[2]
    u = np.cross([0, 0, 1], along, axis=0)
    u /= np.linalg.norm(u, axis=0)
    v = np.cross(along, u, axis=0)
    distances = {"dxy": (state[:3] * u).sum(0), "dsz": (state[:3] * v).sum(0)}
    return {"q_over_p": charge / p, "lambda": np.arctan2(state[5], pt), "phi": phi} | distances


def alice(state, charge, origin):
    phi, pt, _ = direction(state)
    alpha = direction(origin)[0] + 0.4
    y = state[1] * np.cos(alpha) - state[0] * np.sin(alpha)
    return {"y": y, "z": state[2], "snp": np.sin(phi - alpha), "tgl": state[5] / pt, "q_over_pt": charge / pt}


def lcio(state, charge, _):
    phi, pt, _ = direction(state)
    omega = charge * RIGIDITY * FIELD / pt
    return {"d0": left_of_track(state), "phi": phi, "omega": omega, "z0": state[2], "tan_lambda": state[5] / pt}


def belle2(state, charge, origin):
    return lcio(state, charge, origin) | {"d0": -left_of_track(state)}


def slopes(state, charge, _):
    tx, ty = state[3:5] / state[5]
    return {"x": state[0], "y": state[1], "tx": tx, "ty": ty, "q_over_p": charge / direction(state)[2]}


def drawn_states(rng):
    """At their closest approach to the z axis."""
    phi, pt = rng.uniform(-3, 3, TRACKS), rng.uniform(0.3, 5, TRACKS)
    d0, z0, pz = rng.normal(0, 2, TRACKS), rng.normal(0, 20, TRACKS), rng.uniform(0.5, 8, TRACKS)
    return np.array([-d0 * np.sin(phi), d0 * np.cos(phi), z0, pt * np.cos(phi), pt * np.sin(phi), pz])


def drawn_covariances(rng, parameters):
    factors = (
        rng.normal(size=(TRACKS, 5, 5)) * np.array([1e-2 * np.std(values) for values in parameters.values()])[:, None]
    )
    return factors @ factors.transpose(0, 2, 1)


def convert(run, tmp_path, columns, settings, reading=""):
    pq.write_table(pa.table(columns), tmp_path / "in.parquet")
    return converted(run, f"path: in.parquet, {reading}", settings)


def converted(run, reading, settings):
    results = run(f"""stages:
  stored: {{uses: read, with: {{{reading}}}}}
  tracks: {{uses: convert_tracks, in: stored, with: {{{settings}}}}}
publish: {{tracks.parquet: tracks}}""")
    return pq.read_table(results / "tracks.parquet")


def state_of(table):
    return np.array([table[name].to_numpy() for name in STATE])


def covariance_of(table):
    element = [[table[f"cov_{STATE[min(i, j)]}_{STATE[max(i, j)]}"].to_numpy() for j in range(6)] for i in range(6)]
    return np.array(element).transpose(2, 0, 1)


def jacobian(function, state):
    """By central differences, as (track, parameter, coordinate)."""
    steps = 1e-6 * np.eye(6)[:, :, None]
    return np.array([(function(state + step) - function(state - step)) / 2e-6 for step in steps]).transpose(2, 1, 0)


def assert_same_covariance(ours, theirs, tolerance):
    errors = np.sqrt(np.abs(np.einsum("tii->ti", theirs))) + 1e-9
    assert np.abs((ours - theirs) / errors[:, :, None] / errors[:, None, :]).max() < tolerance


@pytest.mark.parametrize("form", [perigee, cms, alice, lcio, belle2, slopes])
def test_each_form_gives_back_the_state_and_the_covariance(run, tmp_path, form):
    rng = np.random.default_rng(1)
    state, charge = drawn_states(rng), rng.choice([-1, 1], TRACKS)
    parameters = form(state, charge, state)
    stored, names = drawn_covariances(rng, parameters), list(parameters)
    columns = parameters | {
        f"cov_{a}_{b}": stored[:, i, j] for i, a in enumerate(names) for j, b in enumerate(names) if i <= j
    }
    # The state stays on the surface that the form is defined on, which this distance leaves.
    alpha = direction(state)[0] + 0.4
    off_surface = {
        cms: lambda moved: ((moved - state)[:3] * state[3:]).sum(0),
        alice: lambda moved: moved[0] * np.cos(alpha) + moved[1] * np.sin(alpha),
        slopes: lambda moved: moved[2],
    }.get(form, lambda moved: (moved[:2] * moved[3:5]).sum(0))
    columns |= {alice: {"x": off_surface(state), "alpha": alpha}, slopes: {"z": state[2]}}.get(form, {})
    settings = f"form: {form.__name__}, units: {{length: mm}}" + (f", field: {FIELD}" if "omega" in names else "")
    table = convert(run, tmp_path, columns | {"event": np.arange(TRACKS) // 7}, settings)

    np.testing.assert_allclose(state_of(table), state, rtol=1e-11, atol=1e-11)
    assert table["charge"].to_pylist() == list(charge)
    assert table["track"].to_pylist() == [row % 7 for row in range(TRACKS)]
    inverse = jacobian(lambda moved: np.array([*form(moved, charge, state).values(), off_surface(moved)]), state)
    forward = np.linalg.inv(inverse)[:, :, :5]
    assert_same_covariance(covariance_of(table), forward @ stored @ forward.transpose(0, 2, 1), 1e-5)


def test_every_way_to_store_a_covariance_gives_the_same_from_rows_and_from_lists(run, tmp_path):
    rng = np.random.default_rng(2)
    state = drawn_states(rng)
    parameters = perigee(state, 1, state)
    stored, names = drawn_covariances(rng, parameters), list(parameters)
    stored[:, [1, 2, 3, 3], [0, 1, 0, 2]] = stored[:, [0, 1, 0, 2], [1, 2, 3, 3]] = 0
    sigma = np.sqrt(np.einsum("tii->ti", stored))
    rho = stored / sigma[:, :, None] / sigma[:, None, :]
    pairs = list(zip(*np.tril_indices(5, -1), strict=True))
    ways = [
        {"covariance": stored[:, *np.tril_indices(5)]},
        {"covMatrix": stored.reshape(-1, 25)},
        {"variances": sigma**2, "correlations": rho[:, *np.tril_indices(5, -1)]},
        {"variances": sigma**2, "correlations": rho[:, [0, 1, 0, 1, 2, 3], [2, 3, 4, 4, 4, 4]]},
        {f"sigma_{name}": sigma[:, i] for i, name in enumerate(names)}
        | {f"rho_{names[i]}_{names[j]}": rho[:, i, j] for i, j in pairs},
    ]
    settings, counts = "form: perigee, units: {length: mm}", [100, 0, 199, 1]
    plain = {f"cov_{names[i]}_{names[j]}": stored[:, i, j] for i in range(5) for j in range(i + 1)}
    expected = covariance_of(convert(run, tmp_path, parameters | plain, settings))
    for way in ways:
        rows = {name: values.tolist() for name, values in (parameters | way).items()}
        lists = {f"trk_{name}": ak.unflatten(values, counts).to_list() for name, values in rows.items()}
        assert_same_covariance(covariance_of(convert(run, tmp_path, rows, settings)), expected, 1e-12)
        table = convert(
            run,
            tmp_path,
            lists | {"event": [5, 6, 7, 8], "bx": [1.0, 2.0, 3.0, 4.0]},
            settings + ", reference: [bx, 0, 0]",
        )
        assert_same_covariance(covariance_of(table), expected, 1e-12)
        np.testing.assert_allclose(table["x"], state[0] + np.repeat([1, 2, 3, 4], counts))
        assert table["event"].to_pylist() == list(np.repeat([5, 6, 7, 8], counts))
        assert table["track"].to_pylist() == [*range(100), *range(199), 0]
        assert table["d0"].to_pylist() == rows["d0"]


def test_alice_s_tables_in_folders(run, tmp_path):
    rng = np.random.default_rng(3)
    state, charge = drawn_states(rng), rng.choice([-1, 1], TRACKS)
    alpha = direction(state)[0] + 0.4
    names = ["Y", "Z", "Snp", "Tgl", "1Pt"]
    values = alice(state, charge, state).values()
    tracks = dict(zip(["fY", "fZ", "fSnp", "fTgl", "fSigned1Pt"], values, strict=True))
    tracks |= {"fX": state[0] * np.cos(alpha) + state[1] * np.sin(alpha), "fAlpha": alpha}
    tracks["fIndexCollisions"] = np.arange(TRACKS, dtype="i4") % 100 // 10
    errors = {f"fSigma{name}": np.full(TRACKS, 0.01 * (i + 1)) for i, name in enumerate(names)}
    errors |= {f"fRho{a}{b}": np.full(TRACKS, 32, "i1") for i, a in enumerate(names) for b in names[:i]}
    with uproot.recreate(tmp_path / "AO2D.root") as file:
        for folder in range(3):
            for name, columns in [("O2track", tracks), ("O2trackcov", errors)]:
                file.mktree(
                    f"DF_{folder}/{name}", {key: column[100 * folder :][:100] for key, column in columns.items()}
                )
    table = converted(run, "path: AO2D.root, tree: DF_*/O2track, friends: DF_*/O2trackcov", "form: alice")
    np.testing.assert_allclose(state_of(table), state, rtol=1e-11, atol=1e-11)
    assert table["track"].to_pylist() == [*range(100)] * 3
    np.testing.assert_allclose(table["cov_y_z"], np.cos(alpha) * 0.25 * 0.01 * 0.02)


def test_edm4hep_s_states_are_at_their_hits_with_their_particles_momenta(run, data):
    path = data / "lhc" / "p8_ee_WW_ecm240_edm4hep.root"
    table = converted(run, f"path: {path}, tree: events, index: true", "form: lcio, field: 'magFieldBz[0]'")
    events = uproot.open(path)["events"].arrays(filter_name=["Reco*.*", "TrackerHits.pos*", "_Reco*_tracks.index"])
    particles = {
        name: events[f"ReconstructedParticles.{name}"] for name in ["charge", "momentum.x", "momentum.y", "momentum.z"]
    }
    charged = particles["charge"] != 0
    order = ak.argsort(events["_ReconstructedParticles_tracks.index"])
    theirs = {name: ak.flatten(values[charged][order]).to_numpy() for name, values in particles.items()}
    assert table["charge"].to_pylist() == list(theirs["charge"])
    for axis in "xyz":
        # Particle flow rescales a few particles by the calorimeter's energy.
        assert np.isclose(table[f"p{axis}"], theirs[f"momentum.{axis}"], rtol=1e-3, atol=1e-4).mean() > 0.95
        # Delphes gives each track three hits, of which the first is its closest approach.
        np.testing.assert_allclose(table[axis], ak.flatten(events[f"TrackerHits.position.{axis}"][:, ::3]), atol=1e-4)


def test_prompt_pairs_of_atlas_tracks_meet_at_their_primary_vertex(run, data):
    results = run(f"""stages:
  events:
    uses: read
    with: {{path: {data}/lhc/PHYSLITE_example.root, tree: CollectionTree}}
  located:
    uses: select
    in: events
    with:
      define: {{pv_x: 'PrimaryVerticesAuxDyn.x[0]', pv_y: 'PrimaryVerticesAuxDyn.y[0]', pv_z: 'PrimaryVerticesAuxDyn.z[0]'}}
  tracks: {{uses: convert_tracks, in: located, with: {{form: perigee, collection: InDetTrackParticles}}}}
  prompt: {{uses: select, in: tracks, with: {{cuts: [abs(z - pv_z) < 1, abs(d0) < 0.5, numberOfPixelHits > 2]}}}}
  pairs:
    uses: fit_v0
    in: {{tracks: prompt}}
    with:
      decay: k0s
      primary_vertex: [0, 0, 0]
      field: [0, 0, 2]
      units: {{length: mm, momentum: MeV}}
      extra: [x_error, y_error, z_error]
      daughters: [pv_*]
publish: {{pairs.parquet: pairs}}""")
    pairs = pq.read_table(results / "pairs.parquet")
    chi2 = pairs["chi2_ndof"].to_numpy()
    pulls = [
        (pairs[axis].to_numpy() - pairs[f"pv_{axis}_pos"].to_numpy()) / pairs[f"{axis}_error"].to_numpy()
        for axis in "xyz"
    ]
    widths = [np.subtract(*np.percentile(pull, [84.13, 15.87])) / 2 for pull in pulls]
    print(len(chi2), np.median(chi2), np.mean(chi2 > 3.84), widths, [np.median(pull) for pull in pulls])
    assert len(chi2) > 500
    # The median of a chi2 with one degree of freedom is 0.455. Some tracks are from pile-up or heavy flavour.
    assert 0.35 < np.median(chi2) < 0.75
    assert all(0.8 < width < 1.4 for width in widths)
    assert all(abs(np.median(pull)) < 0.25 for pull in pulls)
