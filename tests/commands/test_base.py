"""What every command shares."""

import pytest
from django.core.management import load_command_class

from harness.servers import HOST, free_port


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("worker", "list"),
        ("worker", "assign web"),
        ("worker", "release web"),
        ("worker", "adopt-layout --force"),
        ("segment", "list --json"),
        ("segment", "create invoice"),
        ("segment", "raise invoice 5"),
    ],
)
def test_djangos_options_go_before_or_after_a_subcommand(name, words):
    command = load_command_class("django_snowflake", f"snowflake_{name}")
    parse = command.create_parser("manage.py", name).parse_args
    options = ["--settings", "other", "-v", "2", "--traceback", "--no-color"]
    after = parse([*words.split(), *options])
    assert after == parse([*options, *words.split()])
    assert (after.settings, after.verbosity, after.traceback) == ("other", 2, True)


def test_settings_after_a_subcommand_are_used(project, tmp_path):
    store = {"STORE": (tmp_path / "other-store").as_uri()}
    project.write("other.py", f"from scratch_settings import *\nSNOWFLAKE = {store}")
    project.manage("snowflake_worker", "assign", "web", "--settings", "other")
    assert "web" in project.manage("snowflake_worker", "list", "--settings=other").stdout


@pytest.fixture
def dead_store():
    return f"redis://{HOST}:{free_port()}"


@pytest.mark.parametrize("command", ["generate", "worker list", "status"])
def test_a_store_error_is_one_line(project, dead_store, command):
    project.configure(SNOWFLAKE={"STORE": dead_store})
    done = project.manage(*f"snowflake_{command}".split(), check=False)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1 and "unavailable" in line


def test_a_log_file_still_gets_the_store_error(project, dead_store, tmp_path):
    handlers = {
        "console": {"class": "logging.StreamHandler"},
        "file": {"class": "logging.FileHandler", "filename": str(tmp_path / "log")},
    }
    logging = {"version": 1, "handlers": handlers, "root": {"handlers": list(handlers)}}
    project.configure(SNOWFLAKE={"STORE": dead_store}, LOGGING=logging)
    assert len(project.manage("snowflake_generate", check=False).stderr.splitlines()) == 1
    assert "unavailable" in (tmp_path / "log").read_text()


def test_a_failure_that_the_command_survives_is_still_told(project, dead_store, tmp_path):
    fallback = {"STORE": (tmp_path / "fallback").as_uri(), "WORKER_POOL": (1000, 1023)}
    project.configure(SNOWFLAKE={"STORE": dead_store, "FALLBACK": fallback})
    done = project.manage("snowflake_generate")
    assert done.stdout.strip().isdigit() and "unavailable" in done.stderr
