"""The singular values of the Jacobian: how ill-posed the problem is."""

import numpy as np
from _setting import run

import strictbounds as sb


def main(setting):
    model = setting.model
    white = model.noise.whiten(model.K.T).T
    norms = np.linalg.norm(white, axis=0)
    figure, (left, right) = sb.plots.panels(1, 2)
    sb.plots.singular_values(np.linalg.svdvals(white), left, label="Singular value (noise σ per state unit)")
    left.set_title("Whitened K, in the states' own mixed units", loc="left", fontsize="medium")
    unit_free = np.linalg.svdvals(white / np.where(norms > 0, norms, 1))
    sb.plots.singular_values(unit_free, right, label="Singular value (dimensionless)")
    right.set_title(
        f"Columns scaled to unit norm: rank {model.rank} of {model.p}", loc="left", fontsize="medium"
    )
    setting.save(figure, "singular_values")


if __name__ == "__main__":
    run(main, __doc__)
