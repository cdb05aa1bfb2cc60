"""Telling URLs from local paths, and reaching URLs through fsspec."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, cast

from mrlite.errors import MrliteError, PathError

_URL = re.compile(r"(?!file://)[a-z][a-z0-9+.-]+://", re.IGNORECASE)
_READ_AHEAD = 8 << 20  # s3fs's own 50 MB would not fit a small --task-memory
_LOCAL_BUFFER = 8 << 10  # blocks bypass it, and a larger one doubles the cost of a small file

# An engine with its own way to storage adds a function here that does what connect() does, or
# gives None for a URL that it cannot reach.
CONNECTORS: list[Callable[[str], tuple[Any, str] | None]] = []


def is_url(path: str) -> bool:
    """Whether a path is remote. ``log:1.txt`` and ``file:///a`` are not."""
    return _URL.match(path) is not None


def local_path(path: str) -> str:
    """A path without its ``file://``. ``%20`` is decoded unless a file is really called so."""
    if path[:7].lower() != "file://":
        return path
    from urllib.parse import unquote

    path = re.sub(r"^localhost(?=/)", "", path[7:])
    return path if os.path.lexists(path) else unquote(path, errors="surrogateescape")


def connect(url: str) -> tuple[Any, str]:
    """The fsspec filesystem of a URL, and the URL's path in it."""
    for connector in CONNECTORS:
        if found := connector(url):
            return found
    try:
        import fsspec
    except ImportError:
        raise PathError(f"{url}: URLs need fsspec: pip install 'mrlite[remote]'") from None
    try:
        # A cached listing would hide what another process has written since.
        filesystem, path = fsspec.url_to_fs(url, use_listings_cache=False)
    except (ImportError, ValueError) as error:
        raise PathError(f"{url}: {error}") from None
    return filesystem, path


def files_under(filesystem: Any, directory: str) -> dict[str, int]:
    """The size of each file at any depth, by its path below the directory, in name order."""
    prefix = directory.rstrip("/") + "/"
    found = filesystem.find(directory, detail=True)
    return {
        path[len(prefix) :]: found[path].get("size") or 0
        for path in sorted(found, key=lambda path: path.split("/"))
        # Consoles mark a folder with an empty object whose name ends in a slash.
        if path.startswith(prefix) and not path.endswith("/")
    }


def open_binary(path: str) -> BinaryIO:
    """Open a local file or a URL for reading."""
    if not is_url(path):
        return open(path, "rb", _LOCAL_BUFFER)
    filesystem, inner = connect(path)
    return cast(BinaryIO, filesystem.open(inner, "rb", block_size=_READ_AHEAD))


@contextmanager
def reporting(error_class: type[MrliteError], what: str) -> Iterator[None]:
    """Turn a failure of storage into a one-line error. Each store has exceptions of its own."""
    try:
        yield
    except MrliteError:
        raise
    except Exception as error:
        cause = getattr(error, "strerror", None) or f"{type(error).__name__}: {error}"
        raise error_class(f"{what}: {cause}") from error
