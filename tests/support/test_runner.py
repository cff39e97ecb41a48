"""The chunk runner, its checkpoint, and the stored format beneath them."""

import threading
import zipfile

import numpy as np
import pytest
from threadpoolctl import threadpool_info

import strictbounds as sb
from strictbounds._support.archive import load_archive, save_archive
from strictbounds._support.checkpoint import fingerprint
from strictbounds._support.runner import CHUNKS_PER_WORKER, Checkpoint, run_chunks


def square(index):
    return {"square": np.array([index**2]), "text": np.array(["é" * index])}


def squares(chunks):
    return [int(chunk["square"][0]) for chunk in chunks]


@pytest.mark.parametrize(("n_jobs", "prefer"), [(1, "threads"), (2, "threads"), (2, "processes")])
def test_chunks_arrive_in_order(n_jobs, prefer):
    chunks = run_chunks(lambda i: {"square": np.array([i**2])}, 150, n_jobs=n_jobs, prefer=prefer)
    assert squares(chunks) == [i**2 for i in range(150)]


@pytest.mark.filterwarnings("ignore:.*tasks")
def test_work_does_not_run_far_ahead_of_the_consumer():
    started = []
    chunks = run_chunks(lambda i: started.append(i) or square(i), 10**12, n_jobs=2)
    assert squares([next(chunks), next(chunks)]) == [0, 1]
    chunks.close()
    assert len(started) <= 2 * CHUNKS_PER_WORKER


def test_work_that_cannot_reach_a_process_is_explained():
    lock = threading.Lock()
    with pytest.raises(sb.InputError, match="Use n_jobs=1"):
        list(run_chunks(lambda i: {"locked": lock.locked()}, 3, n_jobs=2, prefer="processes"))


def test_blas_is_limited_inside_and_restored_after():
    def threads(_=None):
        return {"n": [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]}

    list(run_chunks(square, 1))
    before = threads()
    assert all(chunk["n"].count(1) >= 1 for chunk in run_chunks(threads, 6, n_jobs=2))
    assert threads() == before


def test_a_failed_run_resumes_without_loss_or_repeats(tmp_path):
    calls = []

    def fragile(index):
        calls.append(index)
        if len(calls) == 6:
            raise KeyboardInterrupt
        return square(index)

    def run():
        return list(run_chunks(fragile, 9, checkpoint=Checkpoint(tmp_path / "run", {"size": 9})))

    with pytest.raises(KeyboardInterrupt):
        run()
    assert squares(run()) == [i**2 for i in range(9)]
    assert run()[3]["text"][0] == "ééé"
    assert calls == [0, 1, 2, 3, 4, 5, 5, 6, 7, 8]


def test_changed_inputs_are_named_and_other_files_survive(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    checkpoint = Checkpoint(tmp_path, {"size": 3, "K": np.eye(2)})
    list(run_chunks(square, 3, checkpoint=checkpoint))
    with pytest.raises(sb.InputError, match=": K changed"):
        Checkpoint(tmp_path, {"size": 3, "K": 2 * np.eye(2)})
    checkpoint.discard()
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_a_fingerprint_ignores_caches_but_sees_constraints():
    model = sb.LinearModel(np.eye(2), [1, 1], noise_std=1)
    before = fingerprint(model)
    assert model.rank == 2
    assert fingerprint(model) == before != fingerprint(model.replace(constraints=sb.Constraints(lower=0)))


def test_progress_counts_the_users_units(capsys):
    list(run_chunks(square, 3, progress=True, unit="draws", total=250))
    assert "250/250" in capsys.readouterr().err


def test_an_archive_keeps_arrays_and_metadata(tmp_path):
    path = tmp_path / "saved"
    save_archive(path, "thing", 1, {"a": np.eye(2), "file": ["x", "é"]}, {"id": 2**70})
    archive = load_archive(path, "thing", 2)
    assert (archive.version, archive.metadata, list(archive.arrays["file"])) == (1, {"id": 2**70}, ["x", "é"])
    np.testing.assert_array_equal(np.load(path)["a"], np.eye(2))
    with pytest.raises(sb.InputError, match="exists"):
        save_archive(path, "thing", 1, {})
    with pytest.raises(sb.InputError, match="lacks 'b'"):
        archive.arrays["b"]


def test_unusable_archives_are_refused_with_the_cause(tmp_path):
    path = tmp_path / "saved.npz"
    with pytest.raises(sb.InputError, match="cannot read"):
        load_archive(path, "thing", 2)
    save_archive(path, "thing", 2, {"a": np.ones(99)})
    with pytest.raises(sb.InputError, match="holds a thing, not a study"):
        load_archive(path, "study", 2)
    with pytest.raises(sb.InputError, match="upgrade"):
        load_archive(path, "thing", 1)
    with zipfile.ZipFile(path, "a") as archive, archive.open("b.npy", "w") as member:
        np.save(member, np.array([{}]), allow_pickle=True)
    with pytest.raises(sb.InputError, match="Object arrays"):
        load_archive(path, "thing", 2)
    path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(sb.InputError, match="damaged"):
        load_archive(path, "thing", 2)
