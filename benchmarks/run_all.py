"""Print every table of docs/performance.md: ``python benchmarks/run_all.py``.

It takes about an hour, needs 11 GB of temporary space, and should have the machine to itself.
"""

import subprocess
import sys
from pathlib import Path

RUNS = [
    ["engines.py"],
    ["interfaces.py", "--large"],
    ["guaranteed.py"],
    ["convex.py"],
    ["adaptive.py"],
    ["scaling.py"],
    ["rounding.py"],
    ["studies.py"],
    ["soundings.py"],
    ["means.py"],
    ["interrupts.py"],
    ["instrument.py"],
    ["mixture.py"],
    ["mixture_template.py"],
    ["mixture_mclust.py"],
    ["mixture_ties.py"],
]

if __name__ == "__main__":
    here = Path(__file__).parent
    failed = [
        name for name, *words in RUNS if subprocess.run([sys.executable, here / name, *words]).returncode
    ]
    sys.exit(f"These did not finish: {', '.join(failed)}" if failed else 0)
