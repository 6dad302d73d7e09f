"""Reads README.md and docs/, so that tests can run what they say."""

import re

from .tools import REPOSITORY

PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in (REPOSITORY / "docs").glob("*.md"))]


def text(page: str, section: str | None = None) -> str:
    """A whole page, or what stands under one of its headings up to the next `##`."""
    whole = (REPOSITORY / page).read_text()
    return whole if section is None else whole.split(f"# {section}\n")[1].split("\n## ")[0]


def blocks(page: str, language: str, section: str | None = None) -> list[str]:
    return re.findall(rf"^```{language}\n(.*?)^```", text(page, section), re.DOTALL | re.MULTILINE)


def prose(page: str) -> str:
    """A page without its code blocks."""
    return re.sub(r"^```.*?^```", "", text(page), flags=re.DOTALL | re.MULTILINE)
