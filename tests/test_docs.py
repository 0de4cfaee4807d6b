"""The README and the manual do what they say.

A page's `python` blocks and the `deltarule` lines of its `sh` blocks run in order, in one namespace
and one folder that holds a copy of examples/. What needs other data belongs in a `text` block.
"""

import re
import shlex
import shutil
import textwrap
from itertools import takewhile
from pathlib import Path

import matplotlib
import pytest
from matplotlib import pyplot
from typer.testing import CliRunner

import deltarule
from deltarule import plots
from deltarule.cli import app
from deltarule.training import ensemble, portfolio

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
by_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page):
    """Each block's language and code, padded so that a traceback gives the page's own line."""
    text = page.read_text("utf-8")
    for match in FENCED.finditer(text):
        yield match[2], "\n" * text.count("\n", 0, match.start(3)) + textwrap.dedent(match[3])


def run_command(line):
    """As far as any pipe. `< FILE` and `> FILE` work as in a shell."""
    words = list(takewhile("|".__ne__, shlex.split(line, comments=True)))[1:]
    files = {}
    for sign in "<>":
        if sign in words:
            files[sign] = Path(words.pop(words.index(sign) + 1))
            words.remove(sign)
    given = files["<"].read_bytes() if "<" in files else None
    result = CliRunner().invoke(app, words, input=given, catch_exceptions=False)
    assert result.exit_code == 0, f"{line}\n{result.output}"
    if ">" in files:
        files[">"].write_bytes(result.stdout_bytes)


@by_page
def test_the_code_runs(page, tmp_path, monkeypatch, request):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    if page.name != "tabular.md":  # That page runs the default, and the others need not wait.
        monkeypatch.setattr(ensemble, "default_recipes", lambda *_: [portfolio.FAST])
    matplotlib.use("agg")
    request.addfinalizer(lambda: pyplot.close("all"))
    namespace = {"__name__": "__main__"}
    for language, code in blocks(page):
        if language == "python":
            exec(compile(code, page, "exec"), namespace)
        elif language == "sh":
            for line in code.replace("\\\n", " ").splitlines():
                if line.startswith("deltarule "):
                    run_command(line)


@by_page
def test_links_lead_to_files_and_headings(page):
    prose = re.sub(r"`[^`\n]*`", "", FENCED.sub("", page.read_text("utf-8")))
    for name, heading in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)", prose):
        target = page.parent / (name or page.name)
        assert target.exists(), name
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles], name


def test_the_reference_has_every_public_name():
    listed = re.findall(r"`(\w+)", (ROOT / "docs" / "reference.md").read_text("utf-8"))
    assert {*deltarule.__all__, *plots.__all__} - {*listed} == set()
