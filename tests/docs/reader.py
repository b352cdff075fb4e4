"""Follows a page as its reader would: block by block, in one folder."""

import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

from blocks import REPOSITORY
from elsewhere import NOT_RUN, STAND_INS

PROGRAM = Path(os.environ.get("CUTFLOW", REPOSITORY / "target" / "release" / "cutflow")).resolve()
SECTIONS = {"description", "include", "params", "stages", "publish", "checks"}
# An example that warns of these has shown nothing.
VAIN = re.compile("has no answer|is empty|no rows|which no row has|nothing is drawn")
UNTIL_WATCHING = """
until_watching() {
    : > watch.log
    "$@" 2> watch.log &
    until grep -q Watching watch.log; do kill -0 $! && sleep 0.05 || { cat watch.log >&2; return 1; }; done
    kill $!
    wait $! || true
}
"""


def top_keys(text):
    return set(re.findall(r"^([\w-]+):", text, re.MULTILINE))


def nested(key, text):
    return f"{key}:\n{textwrap.indent(text, '  ')}"


def as_sections(text):
    """A fragment in its place in a pipeline. Loose settings are those of the fixture's stage `example`."""
    keys = {key for key in top_keys(text) if not key.startswith("x-")}
    if keys <= SECTIONS:
        return text
    if "uses:" in text and "uses" not in keys:
        return nested("stages", text)
    return nested("stages", nested("example", text if "with" in keys else nested("with", text)))


def as_command(line):
    if any(re.search(pattern, line) for pattern in NOT_RUN):
        return ""
    if failing := re.fullmatch(r"(.*?)\s+# exits with (\d)", line):
        return f"status=0; {failing[1]} || status=$?; [ $status = {failing[2]} ]"
    return f"until_watching {line}" if re.match(r"cutflow [^#]*--watch", line) else line


def offline(text):
    for pattern, stand_in in STAND_INS:
        text = re.sub(pattern, stand_in, text)
    assert not re.search(r"^[^#\n]*\b(s3|https?|davs?|x?roots?)://", text, re.MULTILINE), (
        "an address needs a line in elsewhere.py"
    )
    return text


class Reader:
    def __init__(self, folder, home):
        (home / "bin").mkdir()
        (home / "bin" / "cutflow").symlink_to(PROGRAM)
        path = os.pathsep.join([str(home / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]])
        self.state, self.fixture = home / "environment", folder / "fixture.yaml"
        self.environment = {"PATH": path, "HOME": str(home), "PWD": str(folder), "LANG": "C.UTF-8"}
        self.environment["PYTHONPATH"] = str(REPOSITORY / "python")

    @property
    def folder(self):
        return Path(self.environment["PWD"])

    def shell(self, script):
        """Runs it, and keeps its folder and variables for the next."""
        command = ["bash", "-eo", "pipefail", "-c", f"{UNTIL_WATCHING}\n{offline(script)}\nenv -0 > {self.state}"]
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, f"{script}\n{done.stdout[-2000:]}{done.stderr[-4000:]}"
        self.environment = dict(entry.split("=", 1) for entry in self.state.read_text().split("\0")[:-1])
        return done.stderr

    def save(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(offline(text))

    def run_pipeline(self, name):
        script = f"cutflow run {name}"
        if "checks" in top_keys((self.folder / name).read_text()):
            script += f"\ncutflow check {name} --update\ncutflow check {name}"
        printed = self.shell(script)
        assert not VAIN.search(printed), printed

    def follow(self, block, later):
        """`later` is the text of whatever runs after it."""
        if block.title and (REPOSITORY / block.title).is_file():
            assert block.text == (REPOSITORY / block.title).read_text(), f"it differs from {block.title}"
        elif block.title:
            self.save(block.title, block.text)
            if block.language == "yaml" and top_keys(block.text) & {"stages", "include"}:
                self.run_pipeline(block.title)
            else:
                assert block.title in later, f"nothing uses {block.title}"
        elif block.language == "yaml":
            is_completed = self.fixture.exists() and "include" not in top_keys(block.text)
            self.save("example.yaml", f"include: [{self.fixture}]\n" * is_completed + as_sections(block.text))
            self.run_pipeline("example.yaml")
        elif block.language == "sh":
            self.shell("\n".join(map(as_command, block.text.replace("\\\n", " ").splitlines())))
        elif block.language == "python":
            self.save("example.py", block.text)
            self.shell("python example.py")
        elif block.language == "latex":
            self.save("example.tex", f"\\documentclass{{article}}\\begin{{document}}\n{block.text}\\end{{document}}")
            self.shell("pdflatex -halt-on-error example.tex")
        else:
            assert block.language == "text", "nothing runs it. Give it a title, or the language `text` if it is output"
