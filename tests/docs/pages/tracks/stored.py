"""Two tracks in each of three experiments' forms."""

import awkward as ak
import numpy as np
import polars as pl
import uproot

pair = np.array([0.2, -0.3])
with uproot.recreate("physlite.root") as file:
    tracks = {f"InDetTrackParticlesAuxDyn.{name}": ak.Array([pair]) for name in ("d0", "z0", "phi", "theta", "qOverP")}
    event = {f"EventInfoAuxDyn.{name}": np.ones(1, int) for name in ("eventNumber", "beamPosX", "beamPosY")}
    file.mktree("CollectionTree", tracks | event)
with uproot.recreate("AO2D.root") as file:
    file.mktree("DF_1/O2track", dict.fromkeys(["fX", "fAlpha", "fY", "fZ", "fSnp", "fTgl", "fSigned1Pt"], pair))
    errors = dict.fromkeys(["fSigmaY", "fSigmaZ", "fSigmaSnp", "fSigmaTgl", "fSigma1Pt"], abs(pair))
    file.mktree("DF_1/O2trackcov", errors | {"fRhoSnpY": np.array([-100, 90], "i1")})
columns = dict.fromkeys(["eta", "phi", "dxy", "dz", "pv_x", "pv_y", "pv_z"], pair)
pl.DataFrame(columns | {"charge": [1, -1], "pt": [1.0, 2.0]}).write_parquet("cms_tracks.parquet")
