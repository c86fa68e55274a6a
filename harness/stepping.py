"""A PostgreSQL whose clock can be stepped."""

import struct
import subprocess
from pathlib import Path

from .servers import PostgreSQL, program


class SteppingPostgreSQL(PostgreSQL):
    shift = 0.0

    def prepare(self) -> None:
        super().prepare()
        source = Path(__file__).with_name("clock_shim.c")
        compiler = [program("cc"), "-shared", "-fPIC", "-o", self.folder / "clock.so", source]
        subprocess.run(compiler, check=True)
        (self.folder / "shift").write_bytes(bytes(8))

    def command(self) -> list[str]:
        shim = [f"LD_PRELOAD={self.folder}/clock.so", f"CLOCK_SHIFT={self.folder}/shift"]
        return [program("env"), *shim, *super().command()]

    def step_clock(self, seconds: float) -> None:
        self.shift += seconds
        with (self.folder / "shift").open("r+b") as file:
            file.write(struct.pack("q", round(self.shift * 1e6)))
