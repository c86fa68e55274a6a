"""Every generator through the same mishaps, with the same configuration in each process."""

import ctypes
import os
import subprocess
import sys
import time
from pathlib import Path

from harness.backends import Farm
from harness.projects import Project
from harness.servers import Missing, program

from .measuring import heading, row
from .peers import GENERATORS

_COUNT = 100_000


def safety(farm: Farm) -> None:
    if sys.platform != "linux":
        raise Missing("shifting the clock needs Linux")
    source, library = Path(__file__).with_name("shifted_clock.c"), str(farm.folder() / "clock.so")
    subprocess.run([program("cc"), "-shared", "-fPIC", "-o", library, source, "-ldl"], check=True)
    cases = ("Fork into 4", "Restart with the clock behind", "Clock steps back")
    heading(f"Repeated IDs, of {_COUNT:,} a process or step", "Generator", *cases)
    for name in GENERATORS:
        row(name, *(_run(farm, library, name, *steps) for steps in _CASES))


def _run(farm: Farm, library: str, name: str, *steps: str) -> str:
    project = Project(farm.folder(), DATABASES={"default": farm.database("sqlite")})
    project.environment["LD_PRELOAD"] = library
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
    shift = ctypes.c_longlong.in_dll(ctypes.CDLL(None), "clock_shift_ns")
    shift.value += int((moment - time.time()) * 1e9)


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
