"""Models cannot be changed, yet can be subclassed, copied and pickled."""

import copy
import inspect
import pickle

import pytest

import strictbounds as sb


class Tagged(sb.LinearModel):
    def __init__(self, tag):
        super().__init__([[1, 0.5], [0.5, 1]], [1, 1], noise_var=1, approximate=True)
        self.tag = tag


@pytest.mark.parametrize(
    "copier", [lambda m: m, copy.copy, copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))]
)
def test_a_model_and_its_copies_cannot_be_changed(copier):
    model = copier(Tagged("mine"))
    assert (model.tag, model.rank) == ("mine", 2)
    assert model.compression is model.compression
    for name in ("K", "approximate", "tag", "new"):
        with pytest.raises(AttributeError, match=r"cannot be changed.*replace"):
            setattr(model, name, 1)
    with pytest.raises(sb.StrictBoundsError, match="cannot delete 'noise'"):
        del model.noise


def test_help_shows_the_constructor():
    assert list(inspect.signature(sb.LinearModel).parameters)[:3] == ["K", "h", "noise_var"]


def test_derived_models_stay_approximate():
    model = Tagged("mine")
    assert model.replace(h=[1, 0]).approximate
    assert model.with_measurement(0, 1.0).approximate
    assert not model.replace(approximate=False).approximate
