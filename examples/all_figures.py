"""Run every example script in this folder. They all get the same arguments."""

import subprocess
import sys
import time
from pathlib import Path

from _setting import parser

HERE = Path(__file__).resolve()


def main():
    arguments = parser(__doc__).parse_args()
    failed, began = [], time.perf_counter()
    for script in sorted(set(HERE.parent.glob("[!_]*.py")) - {HERE}):
        words = sys.argv[1:]
        if script.name.startswith("mixture_"):  # these simulate the built-in instrument, and take no problem
            if arguments.file:
                continue
            words = [f"--{name}={getattr(arguments, name)}" for name in ("output", "format", "jobs")]
            words += ["--quick"] * arguments.quick
        print(f"\n== {script.name}", flush=True)
        if subprocess.run([sys.executable, script, *words]).returncode:
            failed.append(script.name)
    print(f"\nThe results are in {arguments.output}, after {time.perf_counter() - began:.0f} s.")
    if failed:
        sys.exit(f"These did not finish, for the reasons above: {', '.join(failed)}")


if __name__ == "__main__":
    main()
