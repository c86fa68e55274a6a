"""Timing rivals side by side, and printing the results as Markdown."""

import gc
import time
from collections.abc import Callable, Mapping
from statistics import median


def interleaved(
    rivals: Mapping[str, Callable[[], object]],
    rounds: int,
    between: Callable[[], object] = lambda: None,
) -> dict[str, float]:
    """Each rival's median seconds. They take turns, so that the machine's moods hit all alike."""
    times: dict[str, list[float]] = {name: [] for name in rivals}
    names = list(rivals)
    gc.collect()
    for turn in range(rounds):
        first = turn % len(names)
        for name in names[first:] + names[:first]:
            between()
            began_at = time.perf_counter()
            rivals[name]()
            times[name].append(time.perf_counter() - began_at)
    return {name: median(each) for name, each in times.items()}


def rate_of(call: Callable[[], object], seconds: float) -> float:
    """Calls a second."""
    calls, began_at = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - began_at) < seconds:
        for _ in range(100):
            call()
        calls += 100
    return calls / elapsed


def heading(title: str, *columns: str) -> None:
    print(f"\n## {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def at_most(ratio: float, target: float) -> tuple[str, str]:
    return f"{ratio:.2f}", f"≤ {target:g}{'' if ratio <= target else ' MISSED'}"


def at_least(ratio: float, target: float) -> tuple[str, str]:
    shown = f"{ratio:,.0f}" if ratio >= 10 else f"{ratio:.2f}"
    return shown, f"≥ {target:g}{'' if ratio >= target else ' MISSED'}"
