"""Runs that meet a rival, a full disk, too little memory, or the death of a process."""

import os
import subprocess
import sys
import threading
import warnings

import joblib
import numpy as np
import psutil
import pytest
from files_support import stack, write_hdf5

import strictbounds as sb
from strictbounds._cli.main import main
from strictbounds._stacks import solving
from strictbounds._stacks.job import StackJob
from strictbounds._support import checkpoint
from strictbounds._support.archive import save_archive
from strictbounds._support.runner import run_chunks
from strictbounds._support.sharing import SharedSetting
from strictbounds._support.storage import reserved

SUFFIXES = [".csv", ".json", ".nc"]
MODEL = sb.LinearModel([[1, 0.5], [0.5, 1]], [1, 1], noise_var=1, constraints=sb.Constraints(lower=0))
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX limits")


@pytest.fixture
def day(tmp_path):
    """Ten synthetic soundings, which give twenty rows."""
    return str(write_hdf5(tmp_path / "day", stack(10)))


def python(script, *words, **environment):
    command = [sys.executable, "-c", script, *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def small_study(**options):
    return sb.coverage_study(MODEL, sb.OneAtATime(MODEL), [1.0, 1.0], 40, chunk_size=10, **options)


def test_a_second_run_on_one_output_is_refused(day, tmp_path, monkeypatch):
    output, rivals, solve_chunk = tmp_path / "out.csv", [], StackJob.__call__

    def with_a_rival(job, number):
        if number == 5:
            script = "from strictbounds._cli.main import program; program()"
            rivals.append(python(script, "solve", day, "-o", output, "--overwrite"))
        return solve_chunk(job, number)

    monkeypatch.setattr(StackJob, "__call__", with_a_rival)
    sb.files.solve(day, output=output)
    assert rivals[0].returncode == 2
    assert "another run is writing" in rivals[0].stderr
    assert len(sb.files.read_results(output)) == 20
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize(
    "words",
    [
        ["solve", "day.h5", "--sounding", "0", "-o", "out.csv"],
        ["coverage", "day.h5", "-o", "out.csv"],
        ["coverage", "day.h5", "--figure", "out.png"],
        ["mixture", "fit", "pairs.csv", "--truth", "w", "--retrieved", "u", "-o", "out.npz"],
        ["demo", "-o", "out.png"],
    ],
)
def test_every_command_respects_the_lock(words, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with reserved(tmp_path / words[-1]):
        assert main([*words, "--overwrite"]) == 2
    assert "another run is writing" in capsys.readouterr().err


def test_a_checkpoint_serves_one_run_at_a_time(tmp_path):
    with checkpoint.open_checkpoint(tmp_path, dict), pytest.raises(sb.InputError, match="another run"):
        small_study(checkpoint=tmp_path)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_short_file_never_replaces_the_output(day, tmp_path, monkeypatch, suffix):
    output, write = tmp_path / f"out{suffix}", solving.write_records
    output.write_text("earlier")

    def after_losing_a_part(*arguments):
        (tmp_path / f"out{suffix}.partial" / "chunks-from-000000004.npz").unlink()
        write(*arguments)

    monkeypatch.setattr(checkpoint, "SAVE_EVERY_SECONDS", -1)
    with monkeypatch.context() as patch:
        patch.setattr(solving, "write_records", after_losing_a_part)
        with pytest.raises(sb.StrictBoundsError, match="8 rows in place of 20"):
            sb.files.solve(day, output=output, overwrite=True)
    assert output.read_text() == "earlier"
    assert len(sb.files.solve(day, output=output, overwrite=True).to_pandas()) == 20


@posix_only
def test_a_full_disk_gives_one_line_and_leaves_no_file(tmp_path):
    np.savez(tmp_path / "batch.npz", K=np.eye(2), h=[1, 1], noise_std=1, y=np.ones((3000, 2)))
    script = """
import resource, sys
from strictbounds._cli.main import main
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
print(*(main(["solve", sys.argv[1], "-o", output]) for output in sys.argv[2:]))
"""
    run = python(script, tmp_path / "batch.npz", *(tmp_path / f"out{suffix}" for suffix in SUFFIXES))
    assert (run.returncode, run.stdout) == (0, "2 2 2\n")
    lines = [line for line in run.stderr.splitlines() if "Compiling" not in line]
    assert ["cannot write" in line and "free space" in line for line in lines] == [True] * 3
    assert [path.name for path in tmp_path.iterdir()] == ["batch.npz"]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_under_standard_output_gives_one_line():
    script = "import sys; sys.stdout = open('/dev/full', 'w'); import strictbounds.__main__"
    run = python(script, "--version")
    assert run.returncode == 2
    (line,) = run.stderr.splitlines()
    assert "No space left" in line


def test_a_checkpoint_of_other_code_is_refused_and_kept(tmp_path, monkeypatch):
    small_study(checkpoint=tmp_path)
    before = contents(tmp_path)
    monkeypatch.setattr(checkpoint, "source_digest", lambda: "other code")
    with pytest.raises(sb.InputError, match="another version of strictbounds began"):
        small_study(checkpoint=tmp_path)
    assert contents(tmp_path) == before


def test_a_checkpoint_that_names_no_code_is_refused_and_kept(day, tmp_path):
    folder = tmp_path / "out.csv.partial"
    folder.mkdir()
    save_archive(folder / "checkpoint.npz", "checkpoint", 1, {}, {"inputs": {"alpha": "0"}})
    before = contents(folder)
    with pytest.raises(sb.InputError, match="another version of strictbounds began"):
        sb.files.solve(day, output=tmp_path / "out.csv", overwrite=True)
    assert contents(folder) == before


def test_the_digest_follows_the_source_and_not_its_place(tmp_path, monkeypatch):
    def digest(place, source):
        (tmp_path / place / "_support").mkdir(parents=True)
        (tmp_path / place / "_support" / "any.py").write_text(source)
        monkeypatch.setattr(checkpoint, "__file__", str(tmp_path / place / "_support" / "checkpoint.py"))
        return checkpoint.source_digest.__wrapped__()

    assert digest("here", "z = 1.96") == digest("there", "z = 1.96") != digest("edited", "z = 1.64")


def test_workers_end_with_a_killed_parent():
    script = """
import time
from strictbounds._support.runner import run_chunks
def work(index):
    if index:  # the other worker is left idle
        print("working", flush=True)
        time.sleep(600)
    return {}
list(run_chunks(work, 2, n_jobs=2, prefer="processes"))
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        children = psutil.Process(parent.pid).children()
        parent.kill()
        try:
            parent.communicate(timeout=60)  # the pipe closes only when every child has ended
        except subprocess.TimeoutExpired:
            for child in children:
                child.kill()
            raise
    assert len(children) >= 2


def test_a_dead_worker_is_explained():
    with pytest.raises(sb.StrictBoundsError, match="fewer workers"):
        list(run_chunks(lambda index: os._exit(1), 2, n_jobs=2, prefer="processes"))


def test_the_multiprocessing_backend_works_with_the_users_initializer():
    def mark(value):
        os.environ["MARK"] = value

    with joblib.parallel_config(backend="multiprocessing", initializer=mark, initargs=("set",)):
        chunks = list(run_chunks(lambda i: {"i": i, "mark": os.environ["MARK"]}, 3, n_jobs=2))
    assert chunks == [{"i": i, "mark": "set"} for i in range(3)]


def test_a_backend_that_cannot_stream_works():
    class Listing(joblib.parallel.ThreadingBackend):
        supports_return_generator = False

    with joblib.parallel_config(backend=Listing()):
        assert small_study(n_jobs=2).coverage == small_study().coverage


def test_a_threaded_conic_study_leaves_the_warning_filters_alone():
    solver = sb.OneAtATime(MODEL, engine="conic")
    solver.solve([20, 25])  # importing cvxpy adds filters of its own
    before = list(warnings.filters)
    sb.coverage_study(MODEL, solver, [1.0, 1.0], 60, n_jobs=4, chunk_size=5)
    assert warnings.filters == before
    with warnings.catch_warnings(record=True) as caught:
        solver.solve([-20, -25])
    assert sb.ModelMisfitWarning in [warning.category for warning in caught]


def test_mixture_fits_in_threads_leave_the_warning_filters_alone():
    def fit(seed):
        truth, noise = np.random.default_rng(seed).normal(size=(2, 200))
        sb.MixtureRegression.fit(truth, truth + noise, components=[1, 2])

    fit(0)  # importing scikit-learn adds filters of its own
    before = list(warnings.filters)
    joblib.Parallel(4, prefer="threads")(map(joblib.delayed(fit), range(8)))
    assert warnings.filters == before


def test_a_shared_setting_is_undone_by_the_last_to_leave():
    quiet, before = SharedSetting(lambda: warnings.catch_warnings(action="ignore")), list(warnings.filters)
    entered, may_leave = threading.Event(), threading.Event()

    def late():
        with quiet:
            entered.set()
            may_leave.wait()

    thread = threading.Thread(target=late)
    with quiet:
        thread.start()
        entered.wait()
    during = list(warnings.filters)
    may_leave.set()
    thread.join()
    assert during != before == warnings.filters


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_a_damaged_numba_cache_is_rebuilt(tmp_path, monkeypatch, pattern):
    numba = pytest.importorskip("numba")
    from strictbounds._engines.kernels.jit import entry_point

    def compiled_afresh():
        def double(x):
            return 2 * x

        kernel = entry_point(double)
        assert kernel(21) == 42
        return not kernel.stats.cache_hits

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    assert [compiled_afresh(), compiled_afresh()] == [True, False]
    (damaged,) = tmp_path.rglob(pattern)
    damaged.write_bytes(b"")
    assert [compiled_afresh(), compiled_afresh()] == [True, False]


@pytest.mark.parametrize("kind", [np.float64, np.float32])
def test_a_batch_too_large_for_memory_is_refused(kind):
    y = np.broadcast_to(np.array([20, 25], kind), (10**12, 2))
    with pytest.raises(sb.InputError, match=r"1,000,000,000,000 draws.*memory.*in parts"):
        sb.interval(MODEL, y)


def test_running_out_of_memory_gives_one_line(day, monkeypatch, capsys):
    monkeypatch.setattr(solving, "open_soundings", lambda *_, **__: np.empty(1 << 58))
    assert main(["solve", day]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "out of memory" in line
    assert "smaller files" in line
