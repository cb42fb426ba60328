"""Imports point one way, in the order of the table in docs/architecture.md."""

import ast
import re

import pytest

from tests.support import ROOT

PACKAGE = ROOT / "dbinspect"
PAGE = (ROOT / "docs/architecture.md").read_text("utf-8")
ROWS = re.findall(r"^\| (`.*?) \|", PAGE[: PAGE.index("## Ideas")], re.MULTILINE)
ORDER = [name for row in ROWS for name in re.findall(r"`(\w+)/?`", row)]


def imported(node):
    if isinstance(node, ast.ImportFrom) and node.module.startswith("dbinspect"):
        yield from node.module.split(".")[1:2] or [alias.name for alias in node.names]
    elif getattr(node, "name", None) != "_repr_html_":  # Jupyter asks an object to render itself
        for child in ast.iter_child_nodes(node):
            yield from imported(child)


def test_the_table_names_every_layer():
    assert set(ORDER) == {path.stem for path in PACKAGE.glob("[a-z]*") if path.name != "py.typed"}


@pytest.mark.parametrize("layer", ORDER)
def test_a_layer_imports_only_those_before_it(layer):
    files = [*PACKAGE.glob(f"{layer}.py"), *PACKAGE.glob(f"{layer}/**/*.py")]
    used = {name for file in files for name in imported(ast.parse(file.read_text("utf-8")))}
    assert used <= set(ORDER[: ORDER.index(layer) + 1])
