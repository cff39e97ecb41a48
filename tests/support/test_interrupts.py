"""Ctrl-C ends the work, and long work shows progress. benchmarks/interrupts.py measures how soon."""

import io
import signal
import sys
import threading
import time

import numpy as np
import pytest

import strictbounds as sb
from strictbounds._engines import backends, dispatch
from strictbounds._model import covariance
from strictbounds._support import interrupts, progress
from strictbounds._support.runner import run_chunks

PATIENCE_SECONDS = 60  # only so that a failure ends
SMALL = sb.LinearModel([[1, 0.5], [0.5, 1]], [1, 1], noise_var=1, constraints=sb.Constraints(lower=0))


@pytest.fixture(autouse=True)
def _ctrl_c_raises():
    """A shell starts a background job with Ctrl-C ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.fixture(scope="module")
def slow():
    """A model, a state and 1,000 draws that take about a minute to solve."""
    rng = np.random.default_rng(0)
    K, H, truth = rng.normal(size=(300, 300)), rng.normal(size=(10, 300)), 0.05 * rng.random(300)
    model = sb.LinearModel(K, H, noise_var=1, constraints=sb.Constraints(lower=0))
    return model, truth, model.simulate(truth, 1000, rng)


class Terminal(io.StringIO):
    def isatty(self):
        return True


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def interrupt(work, when):
    """Press Ctrl-C once the condition holds, and see that `work` raises."""

    def press():
        wait_for(when)
        signal.raise_signal(signal.SIGINT)

    threading.Thread(target=press, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        work()


@pytest.fixture
def shown(monkeypatch):
    """A terminal to stand for standard error, in which bars appear at once."""
    terminal = Terminal()
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0.01)
    monkeypatch.setattr(progress, "REFRESH_SECONDS", 0.02)
    return terminal


@pytest.mark.parametrize(("engine", "n_jobs"), [("path", None), ("conic", None), ("path", 1), ("path", 2)])
def test_ctrl_c_ends_a_batch_or_study_and_its_threads(slow, monkeypatch, engine, n_jobs):
    model, truth, y = slow
    solver, first = sb.OneAtATime(model, engine=engine), dispatch.EngineChoice.run_first
    begun, ended = [], []

    def watched(choice, program, batch, task, answers):
        begun.append(answers.values)
        try:
            first(choice, program, batch, task, answers)
        finally:
            ended.append(answers.values)

    def work():
        return solver.solve(y) if n_jobs is None else sb.coverage_study(model, solver, truth, n_jobs=n_jobs)

    monkeypatch.setattr(dispatch.EngineChoice, "run_first", watched)
    interrupt(work, when=lambda: begun and not np.isnan(begun[0]).all())
    wait_for(lambda: len(ended) == len(begun) and not interrupts.is_work_abandoned())
    assert all(np.isnan(values[-1]).all() for values in ended)
    assert sb.OneAtATime(SMALL, engine=engine).solve([20, 25]).lower == pytest.approx(28.15213)


def test_a_long_batch_shows_progress_in_a_terminal(slow, shown, monkeypatch):
    model, _, y = slow
    monkeypatch.setattr(sys, "stderr", shown)
    interrupt(lambda: sb.OneAtATime(model).solve(y), when=lambda: " 1%|" in shown.getvalue())
    assert "/21.0k" in shown.getvalue()


def test_a_study_shows_progress_within_a_long_chunk(slow, shown, monkeypatch):
    model, truth, _ = slow
    monkeypatch.setattr(sys, "stderr", shown)
    solver = sb.OneAtATime(model)
    interrupt(lambda: sb.coverage_study(model, solver, truth), when=lambda: "optima" in shown.getvalue())
    assert "coverage" in shown.getvalue()
    assert "solving" not in shown.getvalue()


@pytest.mark.parametrize("asked", [True, False])
def test_solving_one_problem_obeys_the_progress_option(slow, capsys, asked):
    model, _, y = slow
    problem = {"K": model.K, "h": model.h[0], "y": y[:3], "noise_std": 1.0, "lower": 0.0}
    sb.files.solve(problem, "one-at-a-time", progress=asked)
    assert ("9/9" in capsys.readouterr().err) == asked


def test_ctrl_c_leaves_a_factorisation_and_the_model_stays_usable(slow, monkeypatch):
    model = slow[0].replace()
    reduction, entered, released = type(model.noise).reduction, threading.Event(), threading.Event()

    def deaf(*arguments):
        entered.set()
        released.wait(PATIENCE_SECONDS)
        return reduction(*arguments)

    monkeypatch.setattr(interrupts, "LONG_WORK", 1e6)
    monkeypatch.setattr(type(model.noise), "reduction", deaf)
    interrupt(lambda: model.rank, when=entered.is_set)
    assert interrupts.is_work_abandoned()
    released.set()
    assert model.rank == 300


@pytest.mark.parametrize("backend", backends.WAS_INTERRUPTED)
def test_a_ctrl_c_that_a_backend_catches_is_passed_on(backend, monkeypatch):
    pytest.importorskip(backend)
    monkeypatch.setitem(backends.WAS_INTERRUPTED, backend, lambda output: True)
    with pytest.raises(KeyboardInterrupt):
        sb.OneAtATime(SMALL, engine="conic", fit_backend=backend).solve([20, 25])


def test_a_stopped_run_tells_its_threads():
    begun, told = threading.Event(), threading.Event()

    def work(index):
        begun.set()
        wait_for(lambda: interrupts.stop_flag()[0])
        told.set()
        return {}

    interrupt(lambda: list(run_chunks(work, 2, n_jobs=2)), when=begun.is_set)
    assert told.wait(PATIENCE_SECONDS)


def test_writing_many_rows_and_fitting_a_mixture_show_progress(tmp_path, capsys):
    truth, noise = np.random.default_rng(0).normal(size=(2, 200))
    problem = {"K": [[1.0]], "h": [1.0], "y": np.zeros((20_000, 1)), "noise_std": 1.0}
    with progress.showing_progress(True):
        sb.files.solve(problem, output=tmp_path / "out.nc")
        sb.MixtureRegression.fit(truth, truth + noise, components=[1, 2], families="full")
    shown = capsys.readouterr().err
    assert "writing: 100%" in shown
    assert "fitting: 2 candidates" in shown


def test_an_error_in_long_work_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        interrupts.interruptibly(np.inf, divmod, 1, 0)


def test_whitening_in_blocks_changes_nothing(monkeypatch):
    matrix, rows = np.eye(4) + 0.5, np.random.default_rng(0).normal(size=(7, 4))
    monkeypatch.setattr(covariance, "OPERATIONS_AT_ONCE", 3 * matrix.size)
    noise, root = covariance.Covariance.from_matrix(matrix, "noise", 4), np.linalg.cholesky(matrix)
    np.testing.assert_allclose(noise.whiten(rows) @ root.T, rows)
    np.testing.assert_allclose(noise.unwhiten_weights(rows) @ root, rows)
