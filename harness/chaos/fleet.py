"""The drawing processes, and what can be done to them."""

from __future__ import annotations

import json
import os
import random
import signal
import subprocess
import sys
import time
from contextlib import suppress
from typing import Any

from ..projects import Project
from ..servers import wait_for

WINDOW = 1
_MAIN = (
    "import django, sys; django.setup(); from harness.chaos import drawer; drawer.main(sys.argv[1])"
)


class Fleet:
    def __init__(self, project: Project, settings: list[dict[str, Any]]) -> None:
        """One process for each entry of `settings`."""
        self._project, self._settings = project, settings
        self._processes: list[subprocess.Popen[bytes]] = []
        self._log = project.folder / "stderr"

    def __enter__(self) -> Fleet:
        self._processes = [self._start(own) for own in self._settings]
        wait_for(lambda: len(self._ready()) == len(self._processes), "the fleet to start")
        return self

    def __exit__(self, *exception: object) -> None:
        for process in self._processes:
            self._end(process)

    @property
    def crashes(self) -> str:
        """The output of processes that met anything but a `SnowflakeError` or an outage."""
        output = self._log.read_text()
        return output if "Traceback" in output else ""

    def kill_one(self) -> None:
        victim = random.choice(self._ready())
        index = self._processes.index(victim)
        self._end(victim)
        self._processes[index] = self._start(self._settings[index])

    def pause_one(self) -> None:
        victim = random.choice(self._ready())
        victim.send_signal(signal.SIGSTOP)
        time.sleep(2 * WINDOW)
        victim.send_signal(signal.SIGCONT)

    def step_clocks_back(self) -> None:
        self._signal_some(signal.SIGUSR1)

    def step_clocks_forward(self) -> None:
        self._signal_some(signal.SIGUSR2)

    def _signal_some(self, number: int) -> None:
        for process in random.sample(self._ready(), 3):
            process.send_signal(number)

    def _ready(self) -> list[subprocess.Popen[bytes]]:
        folder = self._project.folder
        return [each for each in self._processes if (folder / f"{each.pid}.ready").exists()]

    def _start(self, own_settings: dict[str, Any]) -> subprocess.Popen[bytes]:
        with self._log.open("ab") as log:
            return subprocess.Popen(
                [sys.executable, "-c", _MAIN, json.dumps(own_settings)],
                cwd=self._project.folder,
                env=self._project.environment,
                stderr=log,
                start_new_session=True,
            )

    @staticmethod
    def _end(process: subprocess.Popen[bytes]) -> None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
