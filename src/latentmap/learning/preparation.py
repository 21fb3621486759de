"""Turns a study's data into the memory-mapped files that every training process reads."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from latentmap import files
from latentmap.data import splitting
from latentmap.data.images import Images, as_bytes
from latentmap.data.rows import Array, Data, slices
from latentmap.errors import LatentmapError
from latentmap.graph import Graph
from latentmap.learning.autoencoder import working_shape
from latentmap.learning.batches import Sampler
from latentmap.learning.cluster import Cluster
from latentmap.learning.front import flattened
from latentmap.learning.tabular import Columns
from latentmap.study import Study

_SAMPLE_CELLS = 20_000_000


class Shelf:
    """Arrays that the first process writes, and all of them map."""

    def __init__(self, folder: Path, cluster: Cluster) -> None:
        self.folder, self.cluster = folder, cluster

    def put(self, name: str, pieces: Iterable[Array], rows: int) -> None:
        with files.atomic(self.folder / f"{name}.npy") as scratch, scratch.open("wb") as file:
            for piece in pieces:
                if not file.tell():
                    header = {"descr": piece.dtype.str, "fortran_order": False, "shape": (rows, *piece.shape[1:])}
                    np.lib.format.write_array_header_1_0(file, header)
                file.write(piece.tobytes())

    def get(self, name: str) -> Array:
        return np.asarray(np.load(self.folder / f"{name}.npy", mmap_mode="r"))

    def samplers(self, name: str, regimes: int, emphasis: Array | float = 1) -> tuple[Sampler, Sampler]:
        """For training and for validation."""
        values, (regime, part, order) = self.get(name), self.get("index")
        ordered = order[np.argsort(regime[order], kind="stable")]
        samplers = []
        for wanted in (splitting.TRAINING, splitting.VALIDATION):
            rows = ordered[part[ordered] == wanted]
            borders = np.searchsorted(regime[rows], np.arange(1, regimes))
            samplers.append(Sampler(values, np.split(rows, borders), self.cluster, emphasis))
        return samplers[0], samplers[1]


class Preparation:
    """The first process's view of the data. Rows lie on the shelf in the order of the datasets."""

    def __init__(self, study: Study, data: Data, shelf: Shelf, seed: int) -> None:
        self.study, self.data, self.shelf, self.seed = study, data, shelf, seed
        prints = {name: splitting.fingerprints(rows.features) for name, rows in data.rows.items()}
        parts = splitting.split(data.rows, prints)
        number = {name: regime for regime, names in enumerate(study.regimes) for name in names}
        for names in study.regimes:
            if sum(int((parts[name] == splitting.TRAINING).sum()) for name in names) < 3:
                raise LatentmapError(
                    f"no rows of {names[0]!r} are left for training", "give it more rows, or more groups"
                )
        regimes = np.concatenate([np.full(len(rows), number[name]) for name, rows in data.rows.items()])
        self._prints, self._parts = (np.concatenate(list(prints.values())), np.concatenate(list(parts.values())))
        if not (self._parts == splitting.VALIDATION).any():
            raise LatentmapError("no rows are left for validation", "`split_by` needs 3 groups or more")
        self._order = np.argsort(self._prints, kind="stable")
        shelf.put("index", [np.stack([regimes, self._parts, self._order])], 3)
        self._digest = hashlib.sha256(b"".join(column.tobytes() for column in (self._prints, self._parts, regimes)))

    @property
    def seen(self) -> Array:
        is_held_out = self._parts == splitting.HELD_OUT
        return np.setdiff1d(self._prints[~is_held_out], self._prints[is_held_out])

    def fingerprint(self, settings: Mapping[str, object]) -> str:
        """Stands for all that decides the result of a fit."""
        design = [
            self.study.graph.to_json(),
            self.study.dims,
            [list(map(str, self.study.changes(n).values())) for n in self.data],
        ]
        return hashlib.sha256(json.dumps([design, settings, self._digest.hexdigest()]).encode()).hexdigest()

    def shelve_pixels(self) -> tuple[tuple[int, int, int], float, float]:
        """The images' shape, and their darkest and brightest values."""
        sources: list[Images] = list(self.data.values())
        shape = max(images.shape for images in sources)
        samples = [next(images.pieces()).read() for images in sources]
        low, high = min(float(s.min()) for s in samples), max(float(s.max()) for s in samples)
        low, high = (0.0, 1.0) if low >= 0 and (0.25 < high <= 1 or low == high) else (low, high)
        pieces = (piece for images in sources for piece in images.pieces())
        pixels = (as_bytes(flattened(piece, working_shape(shape), low, high)) for piece in pieces)
        self.shelf.put("pixels", pixels, len(self._prints))
        return shape, low, high

    def shelve_codes(self, values_of: Callable[[Array], Array], sources: list[Array], least: int) -> Columns:
        """Fit the columns on training rows alone, and shelve the code of every row."""
        random = np.random.default_rng(self.seed)
        training = self._order[self._parts[self._order] == splitting.TRAINING]
        chosen = training[: min(50_000, max(_SAMPLE_CELLS // sources[0].shape[1], 2000))]
        starts = np.cumsum([0, *map(len, sources)])
        owner = np.searchsorted(starts, chosen, side="right") - 1
        sample = np.vstack([values_of(sources[n][chosen[owner == n] - starts[n]]) for n in np.unique(owner)])
        columns = Columns.fit(sample.astype(float), least, random)

        def codes() -> Iterator[Array]:
            for source in sources:
                for part in slices(len(source), 2048):
                    # One wild reading must not overflow single precision.
                    yield columns.encode(values_of(source[part]), random).clip(-50, 50).astype(np.float32)

        self.shelf.put("codes", codes(), len(self._prints))
        return columns


def with_extra_block(study: Study, size: int) -> Study:
    """The study with one more latent, apart from all others, that makes its coordinates `size` in all."""
    if size == sum(study.dims.values()):
        return study
    name = "Extra"
    while any(latent == name or latent.startswith(f"{name}.") for latent in study.latents):
        name += "_"
    graph = Graph((*study.latents, name), study.graph.directed, study.graph.bidirected)
    return replace(study, graph=graph, dims={**study.dims, name: size - sum(study.dims.values())})
