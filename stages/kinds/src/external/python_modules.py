"""Says what a Python interpreter would import, without importing it. It must run on Python 3.6.

Its input is JSON with `imports`, lines that may import modules, and `folders` to look in first. Its output is JSON with
`facts`, from a name to a text, and `paths`, one of which changes whenever a fact does. No fact holds a machine's path.
"""

import sys

# The first entry is the working folder.
sys.path = [folder for folder in sys.path if folder not in ("", "/")]

import hashlib
import importlib.util
import json
import os
import re

# An installer writes a package's files within so many seconds of its record.
INSTALLING_SECONDS = 2
STANDARD_LIBRARY = os.path.dirname(os.__file__)


def content(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return b""


class Survey:
    def __init__(self) -> None:
        self.facts = {"version": sys.version}
        self.paths: list[str] = []
        # When each top-level file or folder of an installed package was recorded.
        self.installed: dict[str, float] = {}
        self.wanted: list[str] = []
        self.seen: set[str] = set()

    def add_packages(self, folder: str) -> None:
        """An installed package is known by its name, its version and the hashes in its record."""
        self.paths.append(folder)
        for entry in sorted(os.listdir(folder)):
            name, extension = os.path.splitext(entry)
            if extension not in (".dist-info", ".egg-info"):
                continue
            record = os.path.join(folder, entry, "RECORD")
            lines = content(record).decode(errors="replace").splitlines()
            # Scripts and the installer's notes hold the environment's path.
            lines = [line for line in lines if "sha256=" in line and not line.startswith(("..", entry))]
            package, _, version = name.partition("-")
            digest = hashlib.sha256("\n".join(sorted(lines)).encode()).hexdigest()[:8]
            self.facts.setdefault("package " + package, version + " " + digest)
            for top in {re.split("[/,]", line, maxsplit=1)[0] for line in lines}:
                self.installed[os.path.join(folder, top)] = os.path.getmtime(record)

    def want(self, line: str) -> None:
        """Takes every word for a module's name, which also finds those in `import_module("name")`."""
        self.wanted.extend(re.findall(r"(?<![\w.])[A-Za-z_]\w*", line))

    def add_module(self, name: str) -> None:
        """Adds the files that no installer wrote, and wants what they import."""
        try:
            spec = importlib.util.find_spec(name)
        except (ImportError, ValueError):
            return
        if spec is None:
            return
        roots = list(spec.submodule_search_locations or ([spec.origin] if spec.has_location and spec.origin else []))
        digest = hashlib.sha256()
        for root in roots:
            if os.path.dirname(root) in (STANDARD_LIBRARY, os.path.join(STANDARD_LIBRARY, "lib-dynload")):
                continue
            paths = [root] if os.path.isfile(root) else []
            for folder, folders, files in os.walk(root):
                folders[:] = sorted(entry for entry in folders if entry.isidentifier() and entry != "__pycache__")
                paths += [os.path.join(folder, file) for file in sorted(files) if file.endswith((".py", ".so"))]
            for path in filter(os.path.exists, paths):
                if root in self.installed and os.path.getmtime(path) <= self.installed[root] + INSTALLING_SECONDS:
                    continue
                self.paths.append(path)
                source = content(path)
                digest.update(os.path.relpath(path, root).encode() + hashlib.sha256(source).digest())
                self.facts["module " + name] = digest.hexdigest()[:32]
                if path.endswith(".py"):
                    for line in re.findall(r"(?m)^.*import.*$", source.decode(errors="replace")):
                        self.want(line)


def main() -> None:
    question = json.load(sys.stdin)
    sys.path[:0] = question["folders"]
    survey = Survey()
    for folder in sys.path:
        if os.path.isdir(folder) and os.access(folder, os.R_OK):
            survey.add_packages(folder)
    for line in question["imports"] + ["sitecustomize usercustomize"]:
        survey.want(line)
    while survey.wanted:
        name = survey.wanted.pop()
        if name not in survey.seen:
            survey.seen.add(name)
            survey.add_module(name)
    print()
    print(json.dumps({"facts": survey.facts, "paths": survey.paths}))


main()
