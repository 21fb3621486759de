"""The model folder while a fit is under way."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path

from latentmap import files, outputs
from latentmap.errors import LatentmapError, Place
from latentmap.learning.parts import Parts
from latentmap.learning.storage import folder as storage
from latentmap.learning.training.cluster import Cluster
from latentmap.learning.training.journal import fingerprint_of

_SCRATCH = ".prepared"


@contextmanager
def claimed(
    out: files.PathLike | None, cluster: Cluster, reads: Iterable[object], *, resume: bool, force: bool
) -> Iterator[tuple[Path | None, Path]]:
    """The model folder, which no other fit can take meanwhile, and a scratch folder that all processes see."""
    if out is None:
        if resume or cluster.size > 1:
            raise LatentmapError("resuming and torchrun need a model folder", "pass `out`")
        with tempfile.TemporaryDirectory(prefix="latentmap-", ignore_cleanup_errors=True) as scratch:
            yield None, Path(scratch)
        return
    folder = outputs.require_folder(out, force=True, reads=reads, writes=[*storage.FILES, _SCRATCH])
    with ExitStack() as stack:
        if cluster.leads:
            stack.enter_context(outputs.locked(folder))
            shutil.rmtree(folder / _SCRATCH, ignore_errors=True)  # left by a fit that was killed
            if not resume:
                _clear(folder, force)
            stack.callback(shutil.rmtree, folder / _SCRATCH, ignore_errors=True)
        yield folder, folder / _SCRATCH


def finished_before(folder: Path, fingerprint: str, cluster: Cluster, force: bool) -> Parts | None:
    """For `resume`: the model in the folder, if it is the finished result of this very fit.

    What another fit left is refused, or with `force` given up.
    """
    checkpoint, earlier, is_foreign = folder / storage.CHECKPOINT, None, False
    if checkpoint.exists():
        is_foreign = fingerprint_of(checkpoint) != fingerprint
    elif (folder / storage.DESCRIPTION).exists():
        with suppress(LatentmapError) if force else nullcontext():  # a damaged model may be replaced too
            earlier = storage.load(folder)
        is_foreign = earlier is None or earlier.fingerprint != fingerprint
    else:
        is_foreign = (folder / storage.WEIGHTS).exists()
    if is_foreign and not force:
        cause = "this folder holds a fit of another study, other data, other settings or another version"
        raise LatentmapError(
            cause, "restore those, choose another folder, or pass --force to replace it", Place(str(folder))
        )
    cluster.wait_for_all()
    if is_foreign and cluster.leads:
        checkpoint.unlink(missing_ok=True)
    cluster.wait_for_all()
    return earlier if earlier and not is_foreign and earlier.training["finished"] else None


def save_copy(parts: Parts, out: files.PathLike, force: bool) -> None:
    """For `Model.save`. Another fit's checkpoint goes, since resuming it would replace this model unasked."""
    folder = outputs.require_folder(out, force=force, reads=parts.reads, writes=storage.FILES)
    checkpoint = folder / storage.CHECKPOINT
    with outputs.locked(folder):
        outputs.require_folder(folder, force=force)  # another writer may have come and gone
        storage.save(parts, folder)
        with suppress(LatentmapError):  # a damaged one cannot be resumed
            if checkpoint.exists() and fingerprint_of(checkpoint) != parts.fingerprint:
                checkpoint.unlink()


def _clear(folder: Path, force: bool) -> None:
    """An earlier model stays until the new one is whole."""
    if (folder / storage.CHECKPOINT).exists() and not force:
        fix = "pass --resume to go on with it, or --force to start afresh"
        raise LatentmapError("this folder holds an unfinished fit", fix, Place(str(folder)))
    outputs.require_folder(folder, force=force)
    (folder / storage.CHECKPOINT).unlink(missing_ok=True)
