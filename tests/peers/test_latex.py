"""Published tables and macros compile with a real LaTeX, and users' text comes out as it went in."""

import shutil
import subprocess

import pytest

PAPER = r"""\documentclass{article}
\usepackage{booktabs}
\input{fit.macros.tex}
\begin{document}
\input{table.tex}

The mass is \FitKZeroSMass{}, and the rate $\FitLambdaRateValue$.
\end{document}
"""


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_tables_and_macros_compile(run, tmp_path):
    (tmp_path / "fit.csv").write_text(
        "species,mass,mass_error,rate,rate_error,a_b%\n"
        "k0s,0.49791,0.00052,12345.6,420,<script> & $x$ #1 {y} ~^ \\input\n"
        "[lambda],1.115683,0.00012,1.234e-7,5e-9,Λ → pπ⁻ =SUM(A1)\n"
    )
    results = run("stages: {fit: {uses: read, with: {path: fit.csv}}}\npublish: {table.tex: fit, fit.macros.tex: fit}")
    (results / "paper.tex").write_text(PAPER)
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "paper.tex"], cwd=results, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout
    text = subprocess.run(
        ["pdftotext", "-raw", "paper.pdf", "-"], cwd=results, capture_output=True, text=True, check=False
    ).stdout
    text = "".join(text.split())
    for expected in ["Themassis0.4979±0.0005", "12300±400", "<script>&", "#1{y}", "\\input", "[lambda]", "=SUM(A1)"]:
        assert expected in text
