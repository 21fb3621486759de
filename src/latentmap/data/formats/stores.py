"""HDF5 files and Zarr stores, opened for reading once they are known to be safe."""

from __future__ import annotations

import zipfile
from pathlib import Path
from typing import Any

from latentmap import limits
from latentmap.errors import LatentmapError, Place

_HDF5 = b"\x89HDF"
_ZARR_ROOTS = (".zgroup", "zarr.json")


def is_hdf5(start: bytes) -> bool:
    """An .h5mu file has 512 bytes of its own in front."""
    return start.startswith(_HDF5) or start[512:].startswith(_HDF5)


def is_zarr(folder: Path | zipfile.Path) -> bool:
    """Whether the folder, which may be packed, is a Zarr store."""
    return any((folder / name).is_file() for name in _ZARR_ROOTS)


def open_root(path: Path, *, checked: bool = True) -> Any:
    """The top group. Unless it is `checked`, read no array of it. A file closes when nothing refers to it any more."""
    import h5py
    import zarr

    if path.is_file() and h5py.is_hdf5(path):
        root, check = h5py.File(path, "r"), _require_self_contained
    else:
        store = path if path.is_dir() else zarr.storage.ZipStore(path, mode="r")
        root, check = zarr.open_group(store, mode="r", use_consolidated=False), _require_plain_arrays
    if checked:
        check(root, path)
    return root


def _require_self_contained(root: Any, path: Path) -> None:
    """HDF5 can point into any file of the reader's machine, and can unpack to far more than it holds."""
    import h5py

    place = Place(str(path))
    links: dict[str, Any] = {}
    root.visititems_links(links.__setitem__)
    arrays = {n: root[n] for n, link in links.items() if isinstance(link, h5py.HardLink) and hasattr(root[n], "dtype")}
    outside = [name for name, link in links.items() if isinstance(link, h5py.ExternalLink)]
    outside += [name for name, array in arrays.items() if array.external or array.is_virtual]
    if outside:
        raise LatentmapError(f"/{outside[0]} points into another file", "save one whole file", place)
    for array in arrays.values():
        limits.require_plausible_unpacking((array.size or 0) * array.dtype.itemsize, path.stat().st_size, place)


def _require_plain_arrays(root: Any, path: Path) -> None:
    """Zarr can hold pickles, which run code as they are read."""
    import zarr

    place = Place(str(path))
    size = sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())
    for name, array in root.members(max_depth=None):
        if isinstance(array, zarr.Array):
            if "pickle" in repr((array.filters, array.compressors)).casefold():
                raise LatentmapError(f"/{name} holds pickled objects", "save the store again with anndata", place)
            limits.require_plausible_unpacking(array.size * array.dtype.itemsize, size, place)
