"""Imports run one way, as docs/architecture.md says."""

import ast
from pathlib import Path

import srccount_rt

PACKAGE = Path(srccount_rt.__file__).parent
TOP_DOWN = (
    "__main__ cli simulation commissioning reports service device capture readers events client transport "
    "separate pipeline first_start stamping paper track kernel seat_model localize frontend "
    "config camera_config arrays messages _util errors __version__"
)


def imports_of(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{name.name}".split(".") for name in node.names)
        elif isinstance(node, ast.Import):
            yield from (name.name.split(".") for name in node.names)


def test_no_module_imports_one_above_it():
    place = TOP_DOWN.split().index
    for file in PACKAGE.rglob("*.py"):
        own = file.relative_to(PACKAGE).parts[0].removesuffix(".py").replace("__init__", "__main__")
        for top, *rest in imports_of(file):
            assert top not in ("tools", "tests"), file
            assert top != "srccount_rt" or place(rest[0]) >= place(own), (file, rest)
