"""Runs the Python blocks of the README and the manual: those of a page in order, as one script.

Each of the README's runs alone, with no framework but its own.
"""

import ast
import re
import shutil
from pathlib import Path

import pytest

from cases import run_python, try_python

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^( *)```python *\n(.*?)^ *```", re.MULTILINE | re.DOTALL)


def script_of(text):
    """Each line of code keeps its number, so that a traceback points into the page."""
    lines = [""] * len(text.splitlines())
    for block in BLOCK.finditer(text):
        first = text.count("\n", 0, block.start(2))
        for number, line in enumerate(block[2].splitlines(), first):
            lines[number] = line.removeprefix(block[1])
    return "\n".join(lines)


PAGES = {
    str(page.relative_to(ROOT)): script_of(page.read_text(encoding="utf-8"))
    for page in sorted((ROOT / "docs").glob("*.md"))
}
SNIPPETS = [block[2] for block in BLOCK.finditer((ROOT / "README.md").read_text(encoding="utf-8"))]
FRAMEWORKS = {"torch", "jax", "tensorflow", "keras", "mlx", "paddle"}


@pytest.mark.parametrize("snippet", SNIPPETS, ids=lambda snippet: snippet.split()[1])
def test_readme(snippet):
    own = snippet.split()[1]
    pytest.importorskip(own)
    others = FRAMEWORKS - {own} - ({"keras"} if own == "tensorflow" else set())
    run_python("-c", f"from compat.absence import absent; absent.update({others})\n{snippet}")


def test_every_link_leads_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]:
        for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                titles = re.findall("^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", x).replace(" ", "-") for x in titles]
                assert anchor in anchors, (page.name, path, anchor)


def public_names():
    """Each public module's `__all__`, read from the source so that no framework is imported."""
    for path in (ROOT / "python" / "ctcx").rglob("*.py"):
        module = ".".join(path.relative_to(ROOT / "python").with_suffix("").parts)
        module = module.removesuffix(".__init__")
        if "._" in module:
            continue
        for statement in ast.parse(path.read_text(encoding="utf-8")).body:
            if ast.unparse(statement).startswith("__all__"):
                yield from ((module, name) for name in ast.literal_eval(statement.value))


def test_the_reference_covers_every_public_name():
    pages = [page.read_text("utf-8") for page in (ROOT / "docs" / "reference").glob("*.md")]
    shown = set(re.findall(r"^::: (\S+)", "\n".join(pages), re.MULTILINE))
    names = list(public_names())
    assert ("ctcx", "ctc_loss") in names
    assert [(module, x) for module, x in names if not shown & {module, f"{module}.{x}"}] == []


@pytest.mark.parametrize("page", [page for page, script in PAGES.items() if script.strip()])
def test_page(page, tmp_path):
    script = tmp_path / f"page_{Path(page).stem}.py"  # a file, since some compilers read the source
    script.write_text(PAGES[page], encoding="utf-8")
    shutil.copytree(ROOT / "tests" / "data", tmp_path / "tests" / "data")  # examples may read it
    result = try_python(script, cwd=tmp_path)
    missing = re.search(
        r"No module named '(torch|jax|optax|tensorflow|keras|mlx|paddle|onnx\w*)'\s*$",
        result.stderr,
    )
    if missing:
        pytest.skip(f"{missing[1]} is not installed")
    assert result.returncode == 0, result.stderr


def test_only_python_blocks_are_taken_and_lines_keep_their_numbers():
    page = "a\n```python\nx = 1\n```\n```sh\nls\n```\n- b\n  ```python\n  if x:\n      y\n  ```\n"
    lines = dict(enumerate(script_of(page).split("\n"), 1))
    assert {n: line for n, line in lines.items() if line} == {3: "x = 1", 10: "if x:", 11: "    y"}
