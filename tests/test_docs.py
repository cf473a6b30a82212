"""Every relative link in the docs leads to a file, to a heading in it, and to the code that it names."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL | re.MULTILINE)


def relative_links(page):
    """Yield each link's text, the file that it leads to, and its anchor, which may be empty."""
    for text, target in re.findall(r"\[([^\[\]]*)\]\(([^)\s]+)\)", prose_of(page)):
        if not re.match(r"[a-z]+:", target):
            path, _, anchor = target.partition("#")
            yield text, (page.parent / path).resolve() if path else page, anchor


def anchors_of(page):
    """Return the anchors that GitHub gives to a page's headings."""
    headings = re.findall(r"^#+ (.+)$", prose_of(page), flags=re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


def defines(module, dotted_name):
    """Whether a module defines `function`, `Class` or `Class.method`."""
    scope = ast.parse(module.read_text(encoding="utf-8"))
    for name in dotted_name.split("."):
        scope = next((node for node in scope.body if getattr(node, "name", None) == name), None)
        if scope is None:
            return False
    return True


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_resolves(page):
    faults = []
    for text, target, anchor in relative_links(page):
        if not target.exists():
            faults.append(f"there is no {target}")
        elif anchor and anchor not in anchors_of(target):
            faults.append(f"{target.name} has no heading #{anchor}")
        elif target.suffix == ".py" and text.startswith("`") and not defines(target, text.strip("`")):
            faults.append(f"{target.name} does not define {text}")
    assert not faults


def test_the_readme_lists_every_page():
    listed = {target for _, target, _ in relative_links(ROOT / "README.md")}
    assert set(ROOT.glob("docs/*.md")) <= listed
