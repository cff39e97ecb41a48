"""The length of the guaranteed interval with each state element known exactly."""

from _setting import run

import strictbounds as sb


def main(setting):
    ranking = sb.rank_elements(setting.model, setting.reference)
    setting.report("known_elements", ranking)
    shown = min(setting.model.p, 50)
    figure, ax = sb.plots.panels(size=(6.0, 1.4 + 0.16 * shown))
    sb.plots.element_ranking(ranking, ax, count=shown)
    setting.save(figure, "known_elements")


if __name__ == "__main__":
    run(main, __doc__)
