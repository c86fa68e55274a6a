from harness.projects import ROOT
from tests import test_docs


def test_the_examples_on_other_packages(tmp_path, farm):
    test_docs.test_examples(ROOT / "docs/other-packages.md", tmp_path, farm)
