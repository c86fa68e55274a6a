"""A pytest plugin for `harness.guards`: it writes down how each test ended, and why."""

from __future__ import annotations

import json
import os
from collections.abc import Generator
from pathlib import Path

import pytest

PASSED, ASSERTED = "passed", "failed by its own assertion"
VARIABLE = "GUARD_VERDICTS"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if call.when == "call" or not report.passed:
        with Path(os.environ[VARIABLE]).open("a") as file:
            print(json.dumps([item.nodeid, _verdict(item, call)]), file=file)
    return report


def _verdict(item: pytest.Item, call: pytest.CallInfo[None]) -> str:
    if (failure := call.excinfo) is None:
        return PASSED
    raised_in_tests = Path(failure.traceback[-1].path).is_relative_to(
        item.config.rootpath / "tests"
    )
    asserted = failure.type is AssertionError and raised_in_tests
    # pytest-timeout raises the same class as `pytest.raises`.
    did_not_raise = failure.type is pytest.fail.Exception and "DID NOT RAISE" in str(failure.value)
    if call.when == "call" and (asserted or did_not_raise):
        return ASSERTED
    return f"ended with {failure.typename} in its {call.when}: {str(failure.value)[-300:]}"
