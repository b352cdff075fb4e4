"""The dozen rows with which docs/performance.md opens. They are copied from its full tables, so the two cannot differ."""

HEADER = "| Job | cutflow | Peer | Its time | As fast |\n|---|---|---|---|---|"

# Each job in a user's words, with the start of its name in the full tables and that of its peer.
HEADLINES = [
    ("The V0 paper from tracks", "The V0 paper from tracks, from an empty cache", "Snakemake"),
    ("The same after a new threshold", "The V0 paper from tracks, a new threshold", "Snakemake"),
    ("A ROOT file of 10,000,000 rows to a histogram", "6 of 20 branches to a histogram", "RDataFrame in C++, compiled"),
    ("The same after a changed cut", "6 of 20 branches, after a changed cut", "RDataFrame in C++, compiled"),
    ("A Parquet file of 10,000,000 rows to a histogram", "Parquet to a histogram", "Polars"),
    ("A top analysis with ten variations, on 1,000,000 events", "`ttbar`, cold", "RDataFrame"),
    ("20 remote files to a histogram", "2 of 300 branches over root://, 20 files", "uproot"),
    ("Boosted trees from a ROOT file", "`train` trees from a ROOT file", "TMVA"),
    ("Boosted trees for five classes", "`train` 5 classes", "LightGBM"),
    ("The default network", "`train` the default network", "JAX"),
    ("A mass fit of 3,000,000 rows", "`fit_mass`, a Gaussian on a line", "RooFit"),
    ("1,000 toys of a fit", "`fit`, 1,000 toys", "RooFit"),
]


def headlines(page: str) -> list[str]:
    """The table, from the page's full tables. In those, a job's further peers have rows that leave it blank."""
    measured = []
    job = ours = ""
    for line in page.splitlines():
        cells = [cell.strip() for cell in line.split("|")[1:-1]]
        if len(cells) == 9:
            if cells[0]:
                job = cells[0]
                ours = cells[1]
            measured.append({"job": job, "ours": ours, "peer": cells[4], "theirs": cells[5], "ratio": cells[6]})

    table = [HEADER]
    for title, job, peer in HEADLINES:
        found = [row for row in measured if row["job"].startswith(job) and row["peer"].startswith(peer)]
        if not found:
            raise LookupError(f"no table has the job {job} beside {peer}")
        row = found[0]
        times = [row[side].split(", ")[0] for side in ("ours", "theirs")]
        table.append(f"| {title} | {times[0]} | {row['peer']} | {times[1]} | {row['ratio']} |")
    return table
