"""The manual's examples run, and print what it says; its generated pages are current."""

import doctest
import os
import re
import runpy
import shutil
import subprocess
import sysconfig

import pytest

from docs.generate import PAGES
from tests.support import ROOT, SAMPLES, read_store

MANUAL = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(console|python)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PATH = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]


def run_console(block):
    """Run each `$ ` line. The lines after it are its output, where `...` stands for any lines."""
    for example in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
        command, *expected = example.replace("\\\n", "").rstrip("\n").split("\n")
        environment = {**os.environ, "PATH": PATH}
        done = subprocess.run(
            ["bash", "-c", command], capture_output=True, text=True, env=environment
        )
        assert done.returncode in (0, 1), f"{command}\n{done.stderr}"
        pattern = "".join(
            r"(.*\n)*?" if it == "..." else re.escape(it) + r" *\n" for it in expected
        )
        matches = re.fullmatch(pattern + r"\n*", done.stdout)
        assert matches or not expected, f"{command}\nprinted:\n{done.stdout}"


def run_python(block, names):
    if ">>>" not in block:
        exec(block, names)
        return
    test = doctest.DocTestParser().get_doctest(block, names, "example", None, None)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert not runner.run(test, clear_globs=False).failed
    names.update(test.globs)


@pytest.mark.parametrize(
    "page", [page for page in MANUAL if BLOCK.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_a_pages_examples_run_in_order(page, tmp_path, monkeypatch):
    shutil.copytree(SAMPLES, tmp_path / "samples")
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, block in BLOCK.findall(page.read_text("utf-8")):
        if language == "console":
            run_console(block)
        else:
            run_python(block, names)


@pytest.mark.parametrize("name", PAGES)
def test_a_generated_page_is_current(name):
    assert (ROOT / "docs" / name).read_text("utf-8") == PAGES[name](), "python -m docs.generate"


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    linked = set()
    for page in MANUAL:
        for target in re.findall(r"\]\(([^)#:]+)[#)]", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
            linked |= {ROOT / target} if page.name == "README.md" else set()
    assert linked >= set(MANUAL[1:])


def test_the_script_draws_the_samples_records(tmp_path):
    runpy.run_path(str(SAMPLES / "draw.py"))["main"](tmp_path)
    for name in ("digits_lmdb", "colour_lmdb"):
        drawn, shipped = read_store(tmp_path / name), read_store(SAMPLES / name)
        # Pixels may differ with the version of the font renderer.
        assert [(k, v[:9], v[-2:]) for k, v in drawn.items()] == [
            (k, v[:9], v[-2:]) for k, v in shipped.items()
        ]
