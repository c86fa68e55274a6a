"""The package as users get it: installed, away from the checkout, beside Django alone."""

import importlib.util
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness.projects import ROOT
from harness.servers import program

MODELS = """
    from django.db import models
    from django_snowflake.fields import SnowflakeAutoField

    class Order(models.Model):
        id = SnowflakeAutoField(primary_key=True)
"""
PIP = [sys.executable, "-m", "pip", "--quiet"]
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation"]


def run(*command, cwd):
    subprocess.run(command, cwd=cwd, check=True, capture_output=True)


def wheel(checkout):
    run(*PIP, "wheel", *OFFLINE, ".", cwd=checkout)
    [built] = checkout.glob("*-py3-none-any.whl")
    return str(built)


def git_url(checkout):
    git = [program("git"), "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in ("init", "add .", "commit --no-gpg-sign -m release"):
        run(*git, *command.split(), cwd=checkout)
    return f"git+{checkout.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_copy_does_its_job(project, farm, source):
    checkout, site = farm.folder(), farm.folder()
    shutil.copytree(ROOT / "django_snowflake", checkout / "django_snowflake")
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, checkout)
    run(*PIP, "install", *OFFLINE, "--target", site, source(checkout), cwd=site)
    shutil.rmtree(checkout)
    for name in ("django", "asgiref", "sqlparse", "typing_extensions", "chardet"):
        origin = Path(importlib.util.find_spec(name).origin)
        package = origin.parent if origin.name == "__init__.py" else origin
        (site / package.name).symlink_to(package)
    for compiled in (site / "chardet").resolve().parent.glob("*__mypyc.*"):
        (site / compiled.name).symlink_to(compiled)
    project.environment["PYTHONPATH"] = str(site)
    project.configure(INSTALLED_APPS=["django_snowflake", "store"])
    project.write("store/models.py", MODELS)

    def manage(*arguments, **options):
        # -S leaves out site-packages, with the checkout and every extra.
        return project.python("-S", "-m", "django", *arguments, **options)

    assert "no issues" in manage("check").stdout
    manage("makemigrations", "store")
    manage("migrate")
    created = manage("shell", "-v0", "-c", "print(Order.objects.create().pk)").stdout.strip()
    assert f'"id": "{created}"' in manage("snowflake_decode", "--json", created).stdout
    project.configure(SNOWFLAKE={"STORE": "redis://127.0.0.1:1"})
    assert "[redis] extra" in manage("check", check=False).stderr

    def files(root):
        found = (root / "django_snowflake").rglob("*.*")
        return {path.relative_to(root) for path in found if path.suffix != ".pyc"}

    assert files(site) == files(ROOT)
