"""Leave one site out at a time on real pairs: ``python benchmarks/mixture_real_pairs.py PAIRS.csv``.

The table has the columns site, xco2_tccon, and one or both of xco2_l2std and xco2_lite. It has no operational
uncertainty, so the baseline is the retrieval ± its root-mean-square error at the other sites.
"""

import sys

import numpy as np
import pandas as pd

from strictbounds.studies import leave_one_site_out, validate


def main(path):
    pairs = pd.read_csv(path)
    truth, sites = pairs["xco2_tccon"], pairs["site"]
    for column in pairs.columns.intersection(["xco2_l2std", "xco2_lite"]):
        squares = (pairs[column] - truth) ** 2
        spread = sites.map({site: np.sqrt(squares[sites != site].mean()) for site in sites.unique()})
        methods = {
            "retrieval ± rms": (pairs[column], spread),
            "mixture": leave_one_site_out(truth, pairs[column], sites),
            "mixture, ungrouped": leave_one_site_out(truth, pairs[column], sites, groups=pairs.index),
        }
        validation = validate(truth, methods, sites)
        errors = ", ".join(
            f"{name} {np.sqrt(np.mean(bias**2)):.2f}" for name, bias in validation.bias.items()
        )
        print(column, validation, f"Root-mean-square error: {errors}\n", sep="\n")


if __name__ == "__main__":
    main(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__)
