"""A package that arrives only through another one can vanish with that one's next release."""

import ast
import re
import sys
import tomllib
from importlib.metadata import distributions

from tests.support.needs import ROOT

# In the standard library of a later Python than the one that may run this test.
NEWER = {"compression"}


def normal(requirement):
    return re.sub(r"[-_.]+", "-", re.match(r"[\w.-]+", requirement)[0]).lower()


def imports(folder):
    """Each name that is imported, in full: `from google import genai` gives `google.genai`."""
    for file in folder.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


def modules_of(distribution):
    """The modules and regular packages in it. A namespace such as `google` belongs to nobody."""
    for line in distribution.read_text("RECORD").splitlines():
        if found := re.match(r"([\w/]+?)(/__init__)?(\.py|(\.[\w-]+)?\.so),", line):
            yield found[1].replace("/", ".")


def undeclared(names, requirements):
    declared = set(map(normal, requirements))
    known = {module for each in distributions() if normal(each.name) in declared for module in modules_of(each)}
    known |= {"playfilo", *sys.stdlib_module_names, *NEWER}
    known |= {name.replace("-", ".") for name in declared}  # One for an older Python is not installed.
    return {name for name in names if not known & {name.rsplit(".", cut)[0] for cut in range(name.count(".") + 1)}}


def test_every_package_that_the_source_imports_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [line for name, lines in project["optional-dependencies"].items() if name != "dev" for line in lines]
    names = set(imports(ROOT / "src"))
    assert "click" in names and undeclared(names, project["dependencies"] + extras) == set()


def test_a_package_that_only_comes_with_another_is_noticed():
    names = {"yaml.safe_load", "google.genai.types", "google.auth", "referencing.Registry", "os.path"}
    assert undeclared(names, ["PyYAML>=6", "google-genai", "jsonschema"]) == {"google.auth", "referencing.Registry"}
