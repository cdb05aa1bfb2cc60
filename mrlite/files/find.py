"""From the paths that a user names to the files that tasks read."""

import os
import re
import stat
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import BinaryIO

from mrlite.errors import OutputError, PathError
from mrlite.files.remote import connect, files_under, is_url, local_path, reporting

__all__ = ["InputFile", "InputFinder", "Split", "is_url", "list_directory", "matches"]

HIDDEN = ("_", ".")
_STDIN = "<stdin>"
_WILDCARD = re.compile(r"[*?\[]")
# These name a different file in each process, even when they lead to a regular one.
_DESCRIPTORS = ("/dev/fd/", "/proc/self/fd/")


@dataclass(frozen=True)
class InputFile:
    """One file to read."""

    path: str  # absolute, or a URL
    name: str  # as the user would recognise it
    size: int
    internal: bool = False  # written by mrlite between steps, so taken as it is

    @property
    def uri(self) -> str:
        """``file:///dir/a b.txt``: as on Hadoop, not percent-encoded, so it ends in the name."""
        if is_url(self.path):
            return self.path
        return "file:///" + self.path.replace(os.sep, "/").lstrip("/")


@dataclass(frozen=True)
class Split:
    """The lines of a file whose first byte lies in ``start:end``."""

    file: InputFile
    start: int = 0
    end: int | None = None

    @property
    def size(self) -> int:
        return (self.file.size if self.end is None else self.end) - self.start


@dataclass(frozen=True)
class StreamedSplit(Split):
    """Of a file that must be read from the top: the lines that come while ``start:end`` is read."""

    delimiter: str | None = None  # of a table, which is not cut inside quotes


class InputFinder:
    """Expands inputs. A stream can be read only once, so it is copied to a file and remembered."""

    def __init__(self, stdin: BinaryIO | None, spool_dir: Callable[[], str]) -> None:
        self._stdin = stdin
        self._spool_dir = spool_dir
        self._spooled: dict[str, InputFile] = {}

    def find(self, paths: Sequence[str]) -> list[InputFile]:
        """The files that the paths name, in order. A file named twice is listed twice."""
        found: list[InputFile | str] = []
        for path in map(os.fspath, paths):
            with reporting(PathError, f"cannot read input {path}"):
                found.extend(_expand(path))
        found = _without_notes(found)
        # Streams come last, so that a mistyped path is reported without waiting for them.
        return [self._spool(item) if isinstance(item, str) else item for item in found]

    def _spool(self, name: str) -> InputFile:
        if name not in self._spooled:
            if name == _STDIN:
                if not (self._stdin or sys.stdin):
                    raise PathError("standard input is closed; name an input file")
                self._spooled[name] = self._copy(self._stdin or sys.stdin.buffer, name, "STDIN")
            else:
                with reporting(PathError, f"cannot read input {name}"), open(name, "rb") as stream:
                    self._spooled[name] = self._copy(stream, name, os.path.basename(name))
        return self._spooled[name]

    def _copy(self, stream: BinaryIO, name: str, file_name: str) -> InputFile:
        import shutil
        import tempfile

        parent = self._spool_dir()
        with reporting(OutputError, f"cannot copy {name} to {parent}"):
            directory = os.path.abspath(tempfile.mkdtemp(prefix="stream-", dir=parent))
            with open(os.path.join(directory, file_name), "wb") as copy:
                shutil.copyfileobj(stream, copy)
                return InputFile(copy.name, name, copy.tell())


def _without_notes(found: list[InputFile | str]) -> list[InputFile | str]:
    """``out/*``, matched here or by a shell, brings a run's ``_SUCCESS`` and other ``_`` files."""
    places = [os.path.split(item if isinstance(item, str) else item.path) for item in found]
    outputs = {directory for directory, name in places if name == "_SUCCESS"}
    outputs &= {directory for directory, name in places if not name.startswith("_")}
    return [
        item
        for item, (directory, name) in zip(found, places, strict=True)
        if not (directory in outputs and name.startswith("_"))
    ]


def _expand(path: str) -> Iterator[InputFile | str]:
    """The files of one argument. A stream is given by its name."""
    if path in ("-", "/dev/stdin"):
        yield _STDIN
        return
    names = matches(path)
    if not names:
        problem = "matches no file" if _WILDCARD.search(path) else "does not exist"
        raise PathError(f"input {path or repr(path)} {problem}")
    for name in names:
        if is_url(name):
            filesystem, inner = connect(name)
            info = filesystem.info(inner)
            if info["type"] == "directory":
                yield from list_directory(name)
            else:
                yield InputFile(name, name, info.get("size") or 0)
        elif os.path.isdir(name):
            yield from list_directory(name)
        elif name.startswith(_DESCRIPTORS) or not stat.S_ISREG(os.stat(name).st_mode):
            yield name
        else:
            directory, base = os.path.split(name)
            yield _regular_file(name, os.path.join(_absolute(directory), base))


def matches(pattern: str) -> list[str]:
    """The path itself if it exists, or else what it matches as a glob, in name order."""
    if is_url(pattern):
        filesystem, inner = connect(pattern)
        try:
            filesystem.info(inner)  # unlike exists(), this does not hide a refused login
            return [pattern]
        except FileNotFoundError:
            found = filesystem.glob(inner) if _WILDCARD.search(inner) else []
        # What stands before the path may hold a host and a user, which matches leave out.
        site = pattern[: pattern.rfind(inner)] if inner in pattern else None
        return _outermost(
            [filesystem.unstrip_protocol(path) if site is None else site + path for path in found]
        )
    pattern = local_path(pattern)
    try:
        os.lstat(pattern)
        return [pattern]
    except (FileNotFoundError, NotADirectoryError):
        import glob

        found = sorted(glob.glob(pattern, recursive=True), key=len, reverse=True)
    if "**" in pattern:  # it follows links, so it can reach one file by many paths
        found = list({os.path.realpath(path): path for path in found}.values())
    return _outermost(found)


def _outermost(paths: list[str]) -> list[str]:
    """Sort paths, and drop those inside another: ``**`` matches a directory and its files."""
    kept: list[str] = []
    for path in sorted(paths, key=lambda path: path.split("/")):
        if not (kept and path.startswith(kept[-1].rstrip("/") + "/")):
            kept.append(path)
    return kept


def list_directory(directory: str) -> Iterator[InputFile]:
    """The files at any depth, in name order, without ``_*`` and ``.*``."""
    if not is_url(directory):
        yield from _walk(directory, frozenset())
        return
    for name, size in files_under(*connect(directory)).items():
        if not any(part.startswith(HIDDEN) for part in name.split("/")):
            url = f"{directory.rstrip('/')}/{name}"
            yield InputFile(url, url, size)


def _walk(directory: str, ancestors: frozenset[str]) -> Iterator[InputFile]:
    real = os.path.realpath(directory)
    if real in ancestors:
        return
    with reporting(PathError, f"cannot list {directory}"):
        entries = [entry for entry in os.scandir(directory) if not entry.name.startswith(HIDDEN)]
    prefix = os.path.join(_absolute(directory), "")
    for entry in sorted(entries, key=lambda entry: entry.name):
        if not entry.is_file(follow_symlinks=False) and os.path.isdir(entry.path):
            yield from _walk(entry.path, ancestors | {real})
        else:
            yield _regular_file(entry.path, prefix + entry.name)


def _regular_file(name: str, path: str) -> InputFile:
    with reporting(PathError, f"cannot read input {name}"):
        status = os.stat(name)
        if not stat.S_ISREG(status.st_mode):
            raise PathError(f"input {name} is not a regular file; name it by itself or move it")
        os.close(os.open(name, os.O_RDONLY))
    return InputFile(path, name, status.st_size)


def _absolute(directory: str) -> str:
    # abspath() would cancel "link/.." as text, which leads somewhere else.
    return os.path.realpath(directory) if ".." in directory else os.path.abspath(directory)
