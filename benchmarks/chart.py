from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from .peers import OURS


def draw_chart(nanoseconds: dict[str, float], path: Path) -> None:
    names = sorted(nanoseconds, key=nanoseconds.__getitem__, reverse=True)
    figure = Figure(figsize=(7.5, 2.9), layout="constrained")
    axes = figure.subplots()
    colours = ["#0c7a50" if name.startswith(OURS) else "#a8b0b8" for name in names]
    bars = axes.barh(names, [nanoseconds[name] for name in names], color=colours)
    axes.bar_label(bars, fmt="%.0f", padding=3)
    axes.set_xlabel("Nanoseconds per ID in bursts of 2,000 (shorter is faster)")
    axes.spines[["top", "right"]].set_visible(False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": OURS}):
        figure.savefig(path, metadata={"Date": None})
