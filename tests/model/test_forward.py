"""Every form of a forward model is accepted wherever one is asked for."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import strictbounds as sb

K, OFFSET = np.array([[1.0, 0.5], [0.5, 1.0]]), np.array([3.0, -1.0])
MODEL = sb.LinearModel(K, [1, 1], noise_std=0.1, offset=OFFSET)
PRIOR = np.zeros(2), np.eye(2)


def spectrum(x):
    return tuple(OFFSET + K @ x)  # two numbers, which are not a spectrum and a Jacobian


def pair(x):
    return OFFSET + K @ x, K


WITH_JACOBIAN = [pair, SimpleNamespace(forward_and_jacobian=pair), MODEL]
FORMS = [spectrum, SimpleNamespace(forward=spectrum), *WITH_JACOBIAN]


@pytest.mark.parametrize("forward", FORMS)
def test_an_observing_system_takes_every_form(forward):
    system = sb.mixture.ObservingSystem(forward, lambda y: y, [1, 1], noise_std=0.1)
    assert_allclose(system.simulate([[2.0, 4.0]], keep_spectra=True).clean, [[7, 4]])


@pytest.mark.parametrize("forward", FORMS)
def test_a_study_takes_every_form(forward):
    shifted = MODEL.replace(offset=OFFSET - 1.5)
    study = sb.coverage_study(shifted, {"it": sb.OneAtATime(shifted)}, [2.0, 4.0], 200, data_from=forward)
    assert study.bias["it"] == pytest.approx(2.0, abs=0.03)


@pytest.mark.parametrize("forward", WITH_JACOBIAN)
def test_a_retrieval_takes_every_form_with_a_jacobian(forward):
    retrieve = sb.mixture.IteratedRetrieval(forward, [1, 1], *PRIOR, noise_std=0.1, tolerance=1e-12)
    mode = np.linalg.solve(K.T @ K + 0.01 * np.eye(2), K.T @ ([7, 4] - OFFSET))
    assert_allclose(retrieve([7, 4]).state, mode, rtol=1e-6)


@pytest.mark.parametrize(("forward", "message"), [(spectrum, "its Jacobian"), (3, "must be a function")])
def test_a_retrieval_names_what_its_forward_model_lacks(forward, message):
    with pytest.raises(sb.InputError, match=message):
        sb.mixture.IteratedRetrieval(forward, [1, 1], *PRIOR, noise_std=0.1)
