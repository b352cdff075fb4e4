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


def typeset(results, paper):
    """The text that LaTeX makes of a paper, without its spaces."""
    (results / "paper.tex").write_text(paper)
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "paper.tex"], cwd=results, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout
    text = subprocess.run(
        ["pdftotext", "-raw", "paper.pdf", "-"], cwd=results, capture_output=True, text=True, check=False
    ).stdout
    return "".join(text.split())


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_tables_and_macros_compile(run, tmp_path):
    (tmp_path / "fit.csv").write_text(
        "species,mass,mass_error,rate,rate_error,a_b%\n"
        "k0s,0.49791,0.00052,12345.6,420,<script> & $x$ #1 {y} ~^ \\input\n"
        "[lambda],1.115683,0.00012,1.234e-7,5e-9,Λ → pπ⁻ =SUM(A1)\n"
    )
    results = run("stages: {fit: {uses: read, with: {path: fit.csv}}}\npublish: {table.tex: fit, fit.macros.tex: fit}")
    text = typeset(results, PAPER)
    for expected in ["Themassis0.4979±0.0005", "12300±400", "<script>&", "#1{y}", "\\input", "[lambda]", "=SUM(A1)"]:
        assert expected in text


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_statistical_and_systematic_errors_compile(run, tmp_path):
    (tmp_path / "fit.csv").write_text(
        "species,mass,mass_error,mass_syst_scale,mass_syst_model,rate,rate_error_up,rate_error_down,rate_syst\n"
        "k0s,497.91,0.52,0.3,0.4,12345.6,600,400,700\n"
        "lambda,1115.683,0.12,0.05,0.12,1.234e-7,6e-9,4e-9,7e-9\n"
    )
    results = run("stages: {fit: {uses: read, with: {path: fit.csv}}}\npublish: {table.tex: fit, fit.macros.tex: fit}")
    more = r"Of \FitKZeroSMassSyst{}, \FitKZeroSMassSystScale{}; \FitLambdaRate{}; \FitKZeroSRateError\end{document}"
    text = typeset(results, PAPER.replace(r"\end{document}", more))
    for expected in ["mass±stat±syst", "1115.68±0.12±0.13", "12300+600−400±700", "Of0.5,0.30;"]:
        assert expected in text
    assert "Themassis497.9±0.5(stat)±0.5(syst)" in text and "(1.23+0.06−0.04(stat)±0.07(syst))×10−7" in text
    assert "scale" not in text
