"""Starts the program, and listens to it. src/cli/driver.rs is the other side."""

from __future__ import annotations

import contextlib
import functools
import json
import mmap
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ._progress import Listener, Shown

EVENT = b"\x1e"
WARNING = "warning: "
COULD_NOT_RUN = 2


class Error(Exception):
    """The pipeline has a mistake, or a stage failed. The message is that of the command line."""

    def _render_traceback_(self) -> list[str]:
        # IPython shows this in place of the package's own frames, since the message has the place in the pipeline.
        return str(self).splitlines()


class StageWarning(UserWarning):
    """One of the warnings that the command line prints after a run."""


@dataclass
class Answer:
    # What it wrote to stdout.
    data: mmap.mmap | bytes
    # The latest event of each name.
    events: dict[str, Any]
    lines: list[str]

    def json(self) -> Any:
        return json.loads(self.data[:])

    def warn(self, heard: set[str]) -> None:
        """Gives each warning that is not among those `heard`, as if from the user's own line."""
        level, frame = 1, sys._getframe()
        while frame.f_back and frame.f_globals.get("__package__") == __package__:
            level, frame = level + 1, frame.f_back
        for line in self.lines:
            if line.startswith(WARNING) and line not in heard:
                heard.add(line)
                warnings.warn(line.removeprefix(WARNING), StageWarning, stacklevel=level)


@functools.cache
def installed_program() -> str:
    package = Path(__file__).resolve().parent
    # Beside this package first, since the PATH may have another version. The second is where `pip --target` puts it.
    folders = [*(prefix / "bin" for prefix in list(package.parents)[3:4]), package.parent / "bin"]
    folders.append(Path(sysconfig.get_path("scripts")))
    program = shutil.which("cutflow", path=os.pathsep.join([*map(str, folders), *os.get_exec_path()]))
    if program is None:
        raise Error("the program `cutflow` is not installed. Install the wheel, or name it in the variable CUTFLOW")
    return program


def variables() -> dict[str, str]:
    """A notebook's kernel is seldom activated, and its stages should still find its own `python3`."""
    own, path = os.path.dirname(sys.executable), os.get_exec_path()
    return {**os.environ, "PATH": os.pathsep.join(path if own in path else [own, *path])}


def call(arguments: Sequence[str], request: dict[str, Any], folder: str, progress: Shown) -> Answer:
    command = [os.environ.get("CUTFLOW") or installed_program(), *arguments]
    events: dict[str, Any] = {}
    lines: list[str] = []
    # The file has no name, so it is freed with the last table that maps it, however this process ends.
    with tempfile.TemporaryFile() as out, Listener(progress) as listener:
        pipe = subprocess.PIPE
        process = subprocess.Popen(command, stdin=pipe, stdout=out, stderr=pipe, cwd=folder, env=variables())
        assert process.stdin and process.stderr
        try:
            # It may refuse its arguments without reading this.
            with contextlib.suppress(BrokenPipeError):
                process.stdin.write(json.dumps(request).encode() + b"\n")
                process.stdin.flush()
            for line in process.stderr:
                if line.startswith(EVENT):
                    name, value = json.loads(line[1:])
                    events[name] = value
                    listener.hear(name, value)
                else:
                    lines.append(line.decode(errors="replace").rstrip("\n"))
            code = process.wait()
        finally:
            # The program may be killed at any moment, and its commands and cluster jobs end with it.
            process.kill()
            process.wait()
            process.stderr.close()
            with contextlib.suppress(BrokenPipeError):
                process.stdin.close()
        if code < 0:
            raise Error("\n".join([*lines, f"error: cutflow was ended by signal {-code}"]))
        if code >= COULD_NOT_RUN:
            raise Error("\n".join(lines))
        is_empty = os.fstat(out.fileno()).st_size == 0
        return Answer(b"" if is_empty else mmap.mmap(out.fileno(), 0, access=mmap.ACCESS_READ), events, lines)
