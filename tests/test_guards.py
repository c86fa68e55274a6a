"""The runner of `make guards` must not pass falsely."""

import json

import pytest

from harness.guard_table import GUARDS
from harness.guards import judge
from harness.projects import ROOT
from harness.verdicts import ASSERTED, PASSED, VARIABLE

ENDINGS = """
    import time
    import pytest
    import library

    def test_passes(): pass
    def test_asserts(): assert 1 == 2
    def test_does_not_raise():
        with pytest.raises(KeyError): pass
    @pytest.mark.timeout(0.1)
    def test_hangs(): time.sleep(5)
    def test_imports(): import no_such_module
    def test_meets_an_assertion_elsewhere(): library.check()
    def test_skips(): pytest.skip()
    @pytest.fixture
    def broken(): assert False
    def test_cannot_start(broken): pass
"""


def test_only_a_tests_own_assertion_counts(project):
    project.write("tests/test_endings.py", ENDINGS)
    project.write("library.py", "def check(): assert False")
    record = project.folder / "verdicts"
    project.environment |= {VARIABLE: str(record), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    project.python("-m", "pytest", "-ppytest_timeout", "-pharness.verdicts", check=False)
    lines = map(json.loads, record.read_text().splitlines())
    verdicts = {test.partition("::test_")[2]: verdict for test, verdict in lines}
    assert len(verdicts) == 8
    assert {test: each for test, each in verdicts.items() if each in (PASSED, ASSERTED)} == {
        "passes": PASSED,
        "asserts": ASSERTED,
        "does_not_raise": ASSERTED,
    }


@pytest.mark.parametrize("unchanged", [PASSED, ASSERTED, "crashed", None])
@pytest.mark.parametrize("without", [PASSED, ASSERTED, "crashed"])
def test_a_guard_needs_both_halves(unchanged, without):
    proved, _ = judge({"t": unchanged} if unchanged else {}, {"t": without})
    assert proved == (unchanged == PASSED and without == ASSERTED)


def test_every_guard_still_stands_in_the_code():
    def count(guard):
        return (ROOT / "django_snowflake" / guard.file).read_text().count(guard.code)

    assert [name for name, guard in GUARDS.items() if count(guard) != 1] == []
