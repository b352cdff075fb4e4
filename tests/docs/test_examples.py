"""Runs every example of the README and the manual.

A page's blocks run in order, in a folder with the files of samples.py and those of pages/PAGE/. A block's language says
how, and reader.py has the rules. A fragment of YAML is merged over pages/PAGE.yaml. pages/PAGE/before.sh and after.sh
prepare what the page takes for granted, and use the files that it only shows. elsewhere.py lists what is not run.
"""

import shutil
from pathlib import Path

import pytest
from blocks import PAGES, Block, blocks_of
from reader import Reader
from samples import write_samples

FIXTURES = Path(__file__).with_name("pages")


@pytest.fixture(scope="session")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    write_samples(folder)
    return folder


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_examples_of(page, samples, tmp_path):
    folder, own = shutil.copytree(samples, tmp_path / "work"), FIXTURES / page.stem
    if own.is_dir():
        shutil.copytree(own, folder, dirs_exist_ok=True)
    if own.with_suffix(".yaml").exists():
        shutil.copy(own.with_suffix(".yaml"), folder / "fixture.yaml")

    def script(name):
        return [Block(f"{page.stem}/{name}", "sh", None, file.read_text()) for file in own.glob(name)]

    reader, blocks = Reader(folder, tmp_path), script("before.sh") + blocks_of(page) + script("after.sh")
    for number, block in enumerate(blocks, 1):
        try:
            reader.follow(block, later="".join(other.text for other in blocks[number:]))
        except AssertionError as failure:
            raise pytest.fail.Exception(f"{block.place}: {failure}", pytrace=False) from None


@pytest.mark.parametrize(
    ("language", "title", "text", "cause"),
    [
        ("", None, "cutflow run\n", "nothing runs it"),
        ("json", "model.json", "{}\n", "nothing uses model.json"),
        ("toml", "Cargo.toml", "[package]\n", "it differs from Cargo.toml"),
        ("sh", None, "cutflow walk\ntrue\n", "walk"),
        ("sh", None, "cutflow --version  # exits with 1\n", "status=0"),
        ("yaml", None, "sim: {uses: simulate_tpc, with: {event: 1}}\n", "event"),
    ],
)
def test_a_wrong_example_fails(language, title, text, cause, tmp_path):
    with pytest.raises(AssertionError, match=cause):
        Reader(tmp_path, tmp_path).follow(Block("", language, title, text), later="")
