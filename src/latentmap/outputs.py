"""The guard that every command and call passes before it does any work: nothing that is read is ever an output.

    out = outputs.require_file(out, force=force, reads=[*study.reads, model_folder, data], suffixes=[".csv"])
    out = outputs.require_folder(out, force=force, reads=study.reads, writes=["model.json", "weights.safetensors"])

`reads` takes the inputs as they were given: whatever is not a path (None, an array, a DataFrame) is passed over.
Files are compared by identity, so links, `..` and letter case hide nothing. A folder in `reads` protects all that is
in it, and takes no new file. `force` allows replacing earlier output, and nothing else. Write to the path that is
returned: it remembers what was there, so that of two commands with one output the second is refused.
"""

from __future__ import annotations

import os
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from latentmap import files
from latentmap.errors import LatentmapError, Place, listed

_Identity = tuple[int, int]


def require_file(
    path: files.PathLike, *, force: bool, reads: Iterable[object] = (), suffixes: Collection[str] | None = None
) -> Path:
    """Refuse unless a file may be written at `path`. Nothing is created.

    Args:
        path: The output as the user gave it. It is returned as a Path.
        force: Whether earlier output may be replaced.
        reads: All that the work reads: `study.reads`, a model's folder, input files.
        suffixes: The endings that the name may have, in lower case, such as ".csv" and ".csv.gz". None allows any.
    """
    target = _as_path(path, "file")
    if Path(path).name.strip() in ("", ".."):
        raise _nameless(path, "file")
    with _reporting(target):
        if target.exists() and not target.is_file():
            raise _refusal(target, "this is a folder or a device, but the output is a file", "name a file")
        _require_unread(target, [target], reads)
        if suffixes is not None and not target.name.lower().endswith(tuple(suffixes)):
            cause = f"this cannot be written as {target.suffix or 'a file without a suffix'}"
            raise _refusal(target, cause, f"end the name in one of {', '.join(suffixes)}")
        _require_unused(target, force)
        _try_writing_in(target.parent)
        files.clear_scratch(target.parent)
        return files.Output.as_it_is_now(target)


def require_folder(
    path: files.PathLike, *, force: bool, reads: Iterable[object] = (), writes: Iterable[str] | None = None
) -> Path:
    """Refuse unless files may be written into the folder `path`, which may be `.`. Nothing is created.

    Args:
        path: The output as the user gave it. It is returned as a Path.
        force: Whether the folder may hold files already. Pass True to resume.
        reads: All that the work reads: `study.reads`, a model's folder, input files.
        writes: The files and folders in it that will be written or removed. Inputs under other names may then lie
            in the same folder. With None, no input may lie in it.
    """
    target, names = _as_path(path, "folder"), None if writes is None else list(writes)
    with _reporting(target):
        _require_unread(target, [target] if names is None else [target / name for name in names], reads)
        if target.exists() and not target.is_dir():
            raise _refusal(target, "this is a file, but the output is a folder", "choose another name")
        if not force and (replaced := [name for name in names or () if (target / name).exists()]):
            fix = "choose another folder, or pass --force to replace what is named here"
            raise _refusal(target, f"already exists, and holds {listed(replaced)}", fix)
        _require_unused(target, force)
        _try_writing_in(target)
        files.clear_scratch(target)
        return files.Output.as_it_is_now(target)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Holds `folder`, and refuses at once if another process or thread does.

    The system drops the lock of a killed process, and the next holder clears its scratch files away. The folder is
    made if need be, and removed again if it was made here and stays empty. Of the processes of one run, only the one
    that writes takes the lock. `require_folder` may be called while it is held.
    """
    with ExitStack() as stack:
        with _reporting(folder):
            if not folder.exists():
                folder.mkdir(parents=True, exist_ok=True)
                stack.callback(_remove_if_empty, folder)
            if not stack.enter_context(files.held(folder / files.LOCK_NAME)):
                cause = "another fit is writing to this folder"
                raise _refusal(folder, cause, "wait for it to end, or choose another folder")
        files.clear_scratch(folder)
        yield


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _as_path(path: files.PathLike, kind: str) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise LatentmapError(f"the output must be a path, but is of the type {type(path).__name__}", f"name a {kind}")
    if not str(path).strip() or "\0" in str(path):
        raise _nameless(path, kind)
    # Once `new` has been made, `new/../old.csv` is old.csv.
    return _real(Path(path)) if ".." in Path(path).parts and not os.path.lexists(Path(path).parent) else Path(path)


def _nameless(path: files.PathLike, kind: str) -> LatentmapError:
    return LatentmapError(f"the output {str(path)!r} has no name of its own", f"name a new {kind}")


def _require_unused(path: Path, force: bool) -> None:
    """A folder with nothing in it but our own scratch files is unused."""
    if force or not path.exists():
        return
    ours = (files.SCRATCH_PREFIX, files.LOCK_NAME)
    if not path.is_dir() or not all(entry.name.startswith(ours) for entry in path.iterdir()):
        raise _refusal(path, "already exists", "choose another name, or pass --force")


def _require_unread(target: Path, replaced: Iterable[Path], reads: Iterable[object]) -> None:
    inputs = [Path(path) for path in reads if isinstance(path, str | os.PathLike)]
    above = [folder for start in (_real(target), _real(target.parent)) for folder in (start, *start.parents)]
    holders = set(map(_identity, above)) - {None}
    at_stake = {_identity(path) for start in replaced for path in _with_contents(_real(start))} - {None}
    for path in inputs:
        if _identity(path) in holders and path.is_dir():
            cause = f"the output would go into the input folder {path}"
            raise _refusal(target, cause, "choose a place outside it; --force does not apply to inputs")
        if at_stake and (lost := next((part for part in _with_contents(path) if _identity(part) in at_stake), None)):
            cause = f"the output would overwrite {lost}, which is read as an input"
            raise _refusal(target, cause, "choose another name; --force does not apply to inputs")


def _with_contents(path: Path) -> Iterator[Path]:
    yield path
    for folder, folders, names in os.walk(path):
        yield from (Path(folder, name) for name in (*folders, *names))


def _real(path: Path) -> Path:
    """Unlike `Path.resolve`, this does not raise on a loop of links."""
    return Path(os.path.realpath(path))


def _identity(path: Path) -> _Identity | None:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino


def _try_writing_in(folder: Path) -> None:
    """Permission bits do not tell of read-only disks and access lists; a trial does."""
    nearest = next(above for above in (folder.absolute(), *folder.absolute().parents) if os.path.lexists(above))
    tempfile.TemporaryFile(dir=nearest, prefix=files.SCRATCH_PREFIX).close()


@contextmanager
def _reporting(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise files.unwritable(path, error) from None


def _refusal(path: Path, cause: str, fix: str) -> LatentmapError:
    return LatentmapError(cause, fix, Place(str(path)))
