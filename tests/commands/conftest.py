import io
import json
from dataclasses import dataclass

import pytest
from django.core.management import CommandError, call_command


@dataclass
class Outcome:
    out: str
    err: str
    failed: bool

    @property
    def objects(self):
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def ids(self):
        return [int(each["id"]) for each in self.objects]


@pytest.fixture
def run(fresh_store):
    """Runs `snowflake_<name>` in this process."""

    def run(name, *arguments, **options):
        out, err = io.StringIO(), io.StringIO()
        try:
            call_command(f"snowflake_{name}", *arguments, stdout=out, stderr=err, **options)
        except CommandError as error:
            return Outcome(out.getvalue(), f"{err.getvalue()}{error}", failed=True)
        return Outcome(out.getvalue(), err.getvalue(), failed=False)

    return run
