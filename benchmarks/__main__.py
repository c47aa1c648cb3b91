"""Runs what is not yet recorded for each benchmark, then prints and saves its summary."""

from __future__ import annotations

import argparse
from importlib import import_module
from pathlib import Path

from benchmarks import harness, tables

NAMES = (
    "quick",
    "sequential",
    "simultaneous",
    "sums",
    "cffs",
    "rules",
    "wide",
    "scale",
    "large",
    "selector",
    "queries",
    "substitutes",
    "limits",
    "heldout",
    "default",
    "default_speed",
    "default_noise",
    "findings",
    "linear",
    "panels",
    "scorecards",
    "sensors",
    "wrappers",
    "ablation",
    "covertype",
    "agents",
    "agents_boxes",
    "agents_learnt",
    "agents_speed",
    "acquire",
    "acquire_flat",
    "acquire_ablation",
    "engineer",
    "automl",
)
NEED_NO_DATA = {"quick", "limits", "large", "default_speed", "default_noise", "agents_speed"}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="+", choices=NAMES, metavar="NAME", help=", ".join(NAMES))
    parser.add_argument("--data", type=Path, default=Path(), help="holds pmlb/, uci/ and so on")
    parser.add_argument("--side", choices=harness.SIDES, help="run only this side")
    parser.add_argument("--redo", choices=harness.SIDES, help="first forget this side's results")
    parser.add_argument("--out", type=Path, default=Path("benchmarks/results"))
    options = parser.parse_args(arguments)
    folders = harness.Folders(options.data, options.out)
    if not NEED_NO_DATA.issuperset(options.names) and not tables.pmlb_names(folders):
        parser.error(f"{options.data / 'pmlb'} holds no .csv.gz tables")
    for name in options.names:
        if options.redo:
            folders.log(name, options.redo).unlink(missing_ok=True)
        print(_run(name, folders, [options.side] if options.side else list(harness.SIDES)))


def _run(name: str, folders: harness.Folders, sides: list[str]) -> str:
    benchmark = import_module(f"benchmarks.{name}")
    for side in sides:
        # Listed again for each side: ours can search the peer's numbers only once they exist.
        jobs = [job for job in benchmark.jobs(folders) if job.side == side]
        log = folders.log(name, side)
        harness.run(harness.pending(jobs, log), folders, log)
    parts = benchmark.report(harness.by_method(folders, name))
    text = "\n\n".join([f"## {name}", str(benchmark.__doc__).strip(), *parts]) + "\n"
    (folders.out / f"{name}.md").write_text(text, encoding="utf-8")
    return text


if __name__ == "__main__":
    main()
