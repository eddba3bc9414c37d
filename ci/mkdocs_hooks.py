"""Lets MkDocs build the pages as they are written for GitHub.

The site has the layout of the repository. So the README is its front page, and a relative link
means the same in both places.
"""

import html
import re
from pathlib import Path
from typing import Any

from latex2mathml.converter import convert
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, set_exclusions

ROOT = Path(__file__).resolve().parents[1]
LINKED_PATH = re.compile(r"\]\(([\w./-]+)[#)]")
FORMULA_BLOCK = re.compile(r"^```math\n(.*?)^```", re.MULTILINE | re.DOTALL)
INLINE_FORMULA = re.compile(r'<span class="arithmatex">\\\((.*?)\\\)</span>', re.DOTALL)


def published_paths() -> set[Path]:
    """The README, the pages of docs/, and each file of the repository that they lead to."""
    found: set[Path] = set()
    waiting = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]
    while waiting:
        path = waiting.pop().resolve()
        if path in found or not (path.is_file() and path.is_relative_to(ROOT)):
            continue  # MkDocs reports a link that leads nowhere
        found.add(path)
        if path.suffix == ".md":
            waiting += [path.parent / link for link in LINKED_PATH.findall(path.read_text("utf-8"))]
    return found


def on_files(files: Files, config: MkDocsConfig) -> Files:
    of_the_theme = [file for file in files if file.src_dir != config.docs_dir]
    ours = [
        File(str(path.relative_to(ROOT)), str(ROOT), config.site_dir, config.use_directory_urls)
        for path in sorted(published_paths())
    ]
    set_exclusions(ours, config)
    return Files(of_the_theme + ours)


def on_page_markdown(markdown: str, **_: Any) -> str:
    """GitHub typesets a `math` block, and reads Markdown within `<details>`, without being told."""
    markdown = FORMULA_BLOCK.sub(lambda block: convert(block[1], display="block"), markdown)
    return markdown.replace("<details>", "<details markdown>")


def on_page_content(content: str, **_: Any) -> str:
    """Browsers show MathML without a script."""
    return INLINE_FORMULA.sub(lambda formula: convert(html.unescape(formula[1])), content)
