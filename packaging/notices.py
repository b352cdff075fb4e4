"""Prints the licences of all that is built into the program, which must go wherever the program does."""

import json
import re
import subprocess
from collections import defaultdict
from pathlib import Path

NOTICE = re.compile(r"(?i)(licen[cs]e|copying|notice|copyright)")
# Its crate's notice does not have the licence that the font's own files state.
FONT = (
    "The figures' font is Roboto, copyright 2011 The Roboto Project Authors "
    "(https://github.com/googlefonts/roboto-classic), under the SIL Open Font License 1.1: https://openfontlicense.org"
)


def cargo(*arguments: str) -> str:
    return subprocess.run(["cargo", *arguments, "--locked"], stdout=subprocess.PIPE, text=True, check=True).stdout


def main() -> None:
    tree = cargo("tree", "--package", "cutflow", "--edges", "normal,no-proc-macro", "--prefix", "none")
    built = {" ".join(line.split()[:2]) for line in tree.splitlines()}
    holders: defaultdict[str, list[str]] = defaultdict(list)
    print("cutflow is built from these crates.\n")
    for package in json.loads(cargo("metadata", "--format-version", "1"))["packages"]:
        name = f"{package['name']} v{package['version']}"
        if package["source"] and name in built:
            print(f"{name}: {package['license']}. {package['repository'] or ''}")
            # Some bundle a C library or a font, whose notice lies deeper.
            files = Path(package["manifest_path"]).parent.rglob("*")
            for file in sorted(file for file in files if file.is_file() and NOTICE.match(file.name)):
                holders[file.read_text(errors="replace").strip()].append(name)
    print(f"\n{FONT}")
    for text, names in holders.items():
        print(f"\n{'=' * 100}\n{', '.join(dict.fromkeys(names))}\n\n{text}")


if __name__ == "__main__":
    main()
