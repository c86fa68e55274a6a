"""The Chinese catalogue has every string, and its compiled form is up to date."""

import gettext
import shutil
import subprocess

from harness.projects import ROOT
from harness.servers import program

CATALOGUE = "locale/zh_Hans/LC_MESSAGES/django"


def compiled(folder):
    with (folder / f"{CATALOGUE}.mo").open("rb") as file:
        return gettext.GNUTranslations(file)._catalog | {"": "The header has a date."}


def test_simplified_chinese_is_complete(project):
    msgfmt, package = program("msgfmt"), ROOT / "django_snowflake"
    copy = shutil.copytree(package, project.folder / "package")
    project.manage("makemessages", "--locale=zh_Hans", cwd=copy)
    command = [msgfmt, "--statistics", "-o", f"{CATALOGUE}.mo", f"{CATALOGUE}.po"]
    done = subprocess.run(command, cwd=copy, env={}, capture_output=True, text=True, check=True)
    assert "untranslated" not in done.stderr and "fuzzy" not in done.stderr
    assert compiled(copy) == compiled(package)
