"""Every generator through the same mishaps, with the same configuration in each process.

libfaketime steps the clock, so that compiled generators see the step too.
"""

import glob
import os
import time
from pathlib import Path

from harness.backends import Farm
from harness.projects import Project
from harness.servers import Missing

from .measuring import heading, row
from .peers import GENERATORS

_COUNT = 100_000
_CLOCK = "clock"


def safety(farm: Farm) -> None:
    libraries = glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1")
    if not libraries:
        raise Missing("libfaketime is not installed")
    cases = ("Fork into 4", "Restart with the clock behind", "Clock steps back")
    heading(f"Repeated IDs, of {_COUNT:,} a process or step", "Generator", *cases)
    for name in GENERATORS:
        row(name, *(_run(farm, libraries[0], name, *steps) for steps in _CASES))


def _run(farm: Farm, library: str, name: str, *steps: str) -> str:
    project = Project(farm.folder(), DATABASES={"default": farm.database("sqlite")})
    project.write(_CLOCK, "+0")
    project.environment |= {
        "LD_PRELOAD": library,
        "FAKETIME_TIMESTAMP_FILE": str(project.folder / _CLOCK),
        "FAKETIME_NO_CACHE": "1",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
    }
    for step in steps:
        project.run(f"from benchmarks import safety; safety.{step}({name!r})")
    drawn = [line for path in project.folder.glob("*.ids") for line in path.read_text().split()]
    ids = [line for line in drawn if line != "None"]
    nones = len(drawn) - len(ids)
    return f"{len(ids) - len(set(ids)):,}" + (f"; `None` {nones:,} times" if nones else "")


def _record(ids: list[object]) -> None:
    with open(f"{os.getpid()}.ids", "a") as file:
        file.writelines(f"{each}\n" for each in ids)


def _set_clock_to(moment: float) -> None:
    Path(_CLOCK).write_text(f"{moment - time.time():+.6f}")


def fork(name: str) -> None:
    generate = GENERATORS[name]()
    _record([generate()])
    children: list[int] = []
    while len(children) < 3 and (pid := os.fork()):
        children.append(pid)
    _record([generate() for _ in range(_COUNT)])
    if len(children) < 3:
        os._exit(0)
    for pid in children:
        os.waitpid(pid, 0)


def first_life(name: str) -> None:
    Path("began_at").write_text(str(time.time()))
    generate = GENERATORS[name]()
    _record([generate() for _ in range(_COUNT)])


def second_life(name: str) -> None:
    _set_clock_to(float(Path("began_at").read_text()))
    first_life(name)


def step_back(name: str) -> None:
    generate, began_at = GENERATORS[name](), time.time()
    _record([generate() for _ in range(_COUNT)])
    _set_clock_to(began_at)
    _record([generate() for _ in range(_COUNT)])


_CASES = [("fork",), ("first_life", "second_life"), ("step_back",)]
