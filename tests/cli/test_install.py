"""The package works away from the checkout. Its dependencies are those already installed."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from command import ROOT


def call(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def as_wheel(source):
    call(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", "dist", source)
    return next(Path("dist").glob("*.whl"))


def as_git_url(source):
    author = "-c", "user.name=test", "-c", "user.email=test@example.com"
    for step in ["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "Copy"]:
        call("git", *step, cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [as_wheel, as_git_url])
def test_the_installed_command_trains_and_predicts(package, classes, tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT / "src", source / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in "pyproject.toml", "README.md", "LICENSE", ".gitignore":
        shutil.copy(ROOT / name, source)
    shipped = {path.relative_to(source / "src") for path in source.glob("src/**/*.*")}
    offline = "--no-deps", "--no-index", "--no-build-isolation"
    call(sys.executable, "-m", "pip", "install", *offline, "--target", site, package(source))
    assert [path for path in shipped if not (site / path).exists()] == []

    outside = {"env": os.environ | {"PYTHONPATH": str(site)}}
    where = call(sys.executable, "-c", "import deltarule; print(deltarule.__file__)", **outside)
    assert Path(where.strip()).is_relative_to(site)
    call(site / "bin" / "deltarule", "train", classes, "--hidden", 8, "-o", "m", **outside)
    Path("new.csv").write_text("a,b\n1,1\n-1,-1\n")
    assert call(site / "bin" / "deltarule", "predict", "m", "new.csv", **outside) == "y\nyes\nno\n"
