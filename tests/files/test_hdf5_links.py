"""HDF5 data that is not where its name is: behind a link, in a virtual dataset, or never written."""

import h5py
import numpy as np
import pytest
from files_support import ends, stack, write_hdf5
from numpy.testing import assert_allclose, assert_array_equal

import strictbounds as sb
from strictbounds._support.runner import Checkpoint

B = {"K": [[1, 0.5], [0.5, 1]], "h": [1.0, 1.0], "noise_std": 1.0, "lower": 0.0}
Y = np.array([20.0, 25.0])
ENDS = [28.15213, 31.84787]


def with_links(folder, **links):
    write_hdf5(folder / "other", {"bias": [100.0, 100.0]})
    with h5py.File(path := write_hdf5(folder / "problem", B | {"y": Y + 100}), "a") as file:
        file["calibration/bias"] = [100.0, 100.0]
        for name, link in links.items():
            file[name] = file[link] if isinstance(link, str) else link
    return path


@pytest.mark.parametrize(
    "link", ["calibration/bias", h5py.SoftLink("/calibration/bias"), h5py.ExternalLink("other.h5", "bias")]
)
def test_a_linked_offset_is_read(tmp_path, link):
    assert_allclose(ends(sb.load(with_links(tmp_path, offset=link))), ENDS, atol=1e-5)


@pytest.mark.parametrize(
    "link", [h5py.SoftLink("/gone"), h5py.SoftLink("/offset"), h5py.ExternalLink("gone.h5", "bias")]
)
def test_a_broken_link_is_refused_only_if_it_is_needed(tmp_path, link):
    with pytest.raises(sb.InputError, match=r"offset is a link to .* cannot be opened"):
        sb.load(path := with_links(tmp_path, offset=link))
    assert_allclose(ends(sb.load(path, variables={"offset": "bias"})), ENDS, atol=1e-5)


def test_linked_groups_and_circles(tmp_path):
    links = {"far": h5py.ExternalLink("other.h5", "/"), "alias": h5py.SoftLink("/calibration"), "top": "/"}
    path = with_links(tmp_path, **links)
    for name in ("far/bias", "calibration/bias"):
        assert_allclose(ends(sb.load(path, variables={"offset": name})), ENDS, atol=1e-5)


def virtual_y(folder, rows=1, fillvalue=None, source="spectrum.h5"):
    """y has `rows` draws, of which the first is mapped."""
    write_hdf5(folder / "spectrum", {"radiance": Y})
    layout = h5py.VirtualLayout((rows, 2), "f8")
    layout[0] = h5py.VirtualSource(source, "radiance", (2,))
    with h5py.File(path := write_hdf5(folder / "problem", B | {"radiance": Y}), "a") as file:
        file.create_virtual_dataset("y", layout, fillvalue)
    return path


@pytest.mark.parametrize("source", ["spectrum.h5", ".", "/moved/away/spectrum.h5"])
def test_a_virtual_dataset_is_read(tmp_path, source):
    assert_allclose(ends(sb.load(virtual_y(tmp_path, source=source))), ENDS, atol=1e-5)


def test_a_virtual_dataset_without_its_source_is_refused(tmp_path):
    path = virtual_y(tmp_path)
    write_hdf5(tmp_path / "spectrum", {"renamed": Y})
    with pytest.raises(sb.InputError, match=r"radiance in spectrum\.h5 is absent"):
        sb.load(path)
    write_hdf5(tmp_path / "spectrum", {"radiance": Y[:1]})
    with pytest.raises(sb.InputError):
        sb.load(path)
    (tmp_path / "spectrum.h5").unlink()
    with pytest.raises(sb.InputError, match="put that file beside this one"):
        sb.load(path)


def test_gaps_in_a_virtual_dataset_are_never_zeros(tmp_path):
    with pytest.raises(sb.InputError, match="gaps"):
        sb.load(virtual_y(tmp_path, rows=3))
    assert_array_equal(sb.load(virtual_y(tmp_path, rows=3, fillvalue=-1)).y, [Y, [np.nan] * 2, [np.nan] * 2])


def test_a_virtual_dataset_must_repeat_the_packing_of_its_source(tmp_path):
    path = virtual_y(tmp_path)
    with h5py.File(tmp_path / "spectrum.h5", "a") as file:
        file["radiance"].attrs["scale_factor"] = 2.0
    with pytest.raises(sb.InputError, match="packing of its own"):
        sb.load(path)
    with h5py.File(path, "a") as file:
        file["y"].attrs["scale_factor"] = 2.0
    assert_array_equal(sb.load(path).y, 2 * Y)


@pytest.mark.parametrize("chunks", [None, (1,)])
def test_a_dataset_that_was_never_written_is_refused(tmp_path, chunks):
    with h5py.File(path := write_hdf5(tmp_path / "problem", B), "a") as file:
        file.create_dataset("y", (2,), "f8", chunks=chunks)
    with pytest.raises(sb.InputError, match="never written"):
        sb.load(path)


def test_a_run_does_not_resume_after_a_linked_file_changed(tmp_path, monkeypatch):
    arrays = stack(4)
    y = arrays.pop("y")
    write_hdf5(tmp_path / "spectra", {"y": y})
    with h5py.File(path := write_hdf5(tmp_path / "day", arrays), "a") as file:
        file["y"] = h5py.ExternalLink("spectra.h5", "y")
    monkeypatch.setattr(Checkpoint, "discard", lambda self: None)
    sb.files.solve(path, "oe", output=tmp_path / "day.csv")
    write_hdf5(tmp_path / "spectra", {"y": y + 0.1})
    with pytest.raises(sb.InputError, match="links to changed"):
        sb.files.solve(path, "oe", output=tmp_path / "day.csv", overwrite=True)
