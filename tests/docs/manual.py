"""The manual's pages, and the code in them."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page, language="python"):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


def commands(page):
    """The arguments of each `stationcast` line in a block of code."""
    code = "".join(examples(page, r"\w*")).replace("\\\n", "")
    return [shlex.split(line, comments=True) for line in re.findall(r"(?m)^stationcast (.*)", code)]
