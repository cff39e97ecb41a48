"""Run every example script in this folder. They all get the same arguments."""

import subprocess
import sys
import time
from pathlib import Path

from _setting import parser

HERE = Path(__file__).resolve()
FULL = "--full-mixture"


def main():
    options = parser(__doc__)
    options.allow_abbrev = False
    options.add_argument(FULL, action="store_true", help="run the slow mixture scripts at full size too")
    arguments = options.parse_args()
    failed, began = [], time.perf_counter()
    for script in sorted(set(HERE.parent.glob("[!_]*.py")) - {HERE}):
        words, remark = [word for word in sys.argv[1:] if word != FULL], ""
        if script.name.startswith("mixture_"):  # these simulate the built-in instrument, and take no problem
            if arguments.file:
                continue
            words = [f"--{name}={getattr(arguments, name)}" for name in ("output", "format", "jobs")]
            if not arguments.full_mixture:
                size = "quick" if arguments.quick else "medium"
                words, remark = [*words, f"--{size}"], f" ({size}; {FULL} runs it at full size)"
        print(f"\n== {script.name}{remark}", flush=True)
        if subprocess.run([sys.executable, script, *words]).returncode:
            failed.append(script.name)
    print(f"\nThe results are in {arguments.output}, after {time.perf_counter() - began:.0f} s.")
    if failed:
        sys.exit(f"These did not finish, for the reasons above: {', '.join(failed)}")


if __name__ == "__main__":
    main()
