"""Synthetic problems, and writers for every format that use none of the package's code."""

from contextlib import contextmanager

import h5py
import joblib
import netCDF4
import numpy as np
import pytest
import scipy.io
import scipy.sparse

import strictbounds as sb

NAMES = ["co2_low", "co2_high", "albedo"]
FIRST_ID = 2021030112345671
DIMS = {"K": "np", "h": "p", "y": "n", "noise_std": "n", "lower": "p", "names": "p"}
DIMS |= {"prior_mean": "p", "prior_cov": "pq", "id": "", "num_channels": ""}
DIM_NAMES = {"n": "channel", "p": "state", "q": "state2", "s": "sounding"}


def square_problem():
    """K is square and far from symmetric, so that no shape check would catch a transposed one."""
    return {
        "K": np.array([[1.0, 0.5, 0.125], [0.25, 2.0, -0.75], [1.5, 0.0, 1.25]]),
        "h": np.array([0.75, 0.25, 0.0]),
        "y": np.array([2.5, -0.5, 7.25]),
        "noise_std": np.array([0.5, 1.0, 1.5]),
        "lower": np.array([0.0, 0.0, -np.inf]),
        "prior_mean": np.array([2.0, 1.0, 3.5]),
        "prior_cov": np.diag([4.0, 1.0, 2.25]),
        "names": np.array(NAMES),
    }


def stack(count, n=7, seed=0):
    """Each sounding has its own K, noise and prior mean."""
    rng = np.random.default_rng(seed)
    K, std = rng.normal(size=(count, n, 3)), rng.uniform(0.5, 1.5, (count, n))
    x = rng.uniform(0, 2, (count, 3))
    own = {"K": K, "noise_std": std, "y": np.einsum("snp,sp->sn", K, x) + std * rng.normal(size=(count, n))}
    own |= {"prior_mean": rng.uniform(0, 2, (count, 3)), "id": FIRST_ID + 2 * np.arange(count)}
    return square_problem() | own


def direct(arrays, index=None, channels=slice(None)):
    """The version-2 interval, with no file involved."""
    K, y, std = (arrays[name] if index is None else arrays[name][index] for name in ("K", "y", "noise_std"))
    constraints = sb.Constraints(lower=arrays["lower"])
    model = sb.LinearModel(K[channels], arrays["h"], noise_std=std[channels], constraints=constraints)
    return ends(sb.Problem(model, y[channels]))


def ends(problem):
    result = sb.OneAtATime(problem.model).solve(problem.y)
    return np.array([result.lower, result.upper])


def write_npz(path, arrays):
    np.savez(path := path.with_suffix(".npz"), **arrays)
    return path


def write_compressed_npz(path, arrays):
    np.savez_compressed(path := path.with_suffix(".npz"), **arrays)
    return path


def write_hdf5(path, arrays, **options):
    with h5py.File(path := path.with_suffix(".h5"), "w") as file:
        for name, value in arrays.items():
            text = np.asarray(value).dtype.kind == "U"
            file.create_dataset(name, data=np.char.encode(value) if text else value, **options)
    return path


def write_netcdf(path, arrays, model="NETCDF4", reverse=False):
    with netCDF4.Dataset(path := path.with_suffix(".nc"), "w", format=model) as file:
        for name, value in arrays.items():
            dims = [DIM_NAMES[letter] for letter in "s" * (value.ndim - len(DIMS[name])) + DIMS[name]]
            if reverse:
                dims, value = dims[::-1], value.T
            if value.dtype.kind == "U" and model != "NETCDF4":
                dims, value = [*dims, "letter"], value.astype("S12")[..., None].view("S1")
            if value.dtype == np.int64 and model != "NETCDF4":
                value = value.astype(float)
            for dim, size in zip(dims, value.shape, strict=True):
                if dim not in file.dimensions:
                    file.createDimension(dim, size)
            variable = file.createVariable(name, str if value.dtype.kind == "U" else value.dtype, dims)
            variable.long_name = f"synthetic {name}"
            variable[:] = value
    return path


def write_classic_netcdf(path, arrays):
    return write_netcdf(path, arrays, "NETCDF3_CLASSIC")


def write_reversed_netcdf(path, arrays):
    return write_netcdf(path, arrays, reverse=True)


def write_mat(path, arrays, **options):
    scipy.io.savemat(path := path.with_suffix(".mat"), arrays, **options)
    return path


def write_mat_columns(path, arrays):
    return write_mat(path, arrays | {"names": arrays["names"].astype(object)}, oned_as="column")


def write_mat73(path, arrays):
    """As MATLAB lays it out: a 512-byte header, reversed axes, sparse groups and cells of UTF-16."""
    with h5py.File(path := path.with_suffix(".mat"), "w", userblock_size=512) as file:
        for name, value in arrays.items():
            _store_73(file, name, value)
    with path.open("r+b") as stream:
        stream.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    return path


def _store_73(file, name, value):
    if isinstance(value, str):
        file[name] = np.frombuffer(value.encode("utf-16-le"), "<u2")[:, None]
        file[name].attrs["MATLAB_class"] = np.bytes_("char")
    elif isinstance(value, dict):
        file.create_group(name).attrs["MATLAB_class"] = np.bytes_("struct")
        for key, field in value.items():
            _store_73(file, f"{name}/{key}", field)
    elif value.dtype.names:
        _store_73(file, name, {key: value[key] for key in value.dtype.names})
    elif scipy.sparse.issparse(value):
        group = file.create_group(name)
        group.update(data=value.data, ir=value.indices.astype("u8"), jc=value.indptr.astype("u8"))
        group.attrs["MATLAB_sparse"] = np.uint64(value.shape[0])
    elif value.dtype.kind in "UO":
        cells = [_store_73(file, f"#refs#/{name}{i}", cell) for i, cell in enumerate(value)]
        file.create_dataset(name, data=[[cell.ref] for cell in cells], dtype=h5py.ref_dtype)
    else:
        file[name] = np.atleast_2d(value).T
    return file[name]


def write_folder(path, arrays, style=lambda text: text):
    path.mkdir()
    for name, value in arrays.items():
        text = "".join(",".join(map(str, np.atleast_1d(row))) + "\n" for row in value)
        (path / f"{name}.csv").write_text(style(text), encoding="utf-8", newline="")
    return path


@contextmanager
def on_dask(folder):
    """Run joblib on a local cluster. Gives the cluster, and the record of its tasks."""
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": folder / "dask"}
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=2, **options) as cluster,
        distributed.Client(cluster) as client,
        distributed.get_task_stream(client) as stream,
        joblib.parallel_config(backend="dask"),
    ):
        yield cluster, stream
