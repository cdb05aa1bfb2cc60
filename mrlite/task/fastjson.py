"""JSON in bulk, with orjson where it is installed, and always with the results of ``json``.

Values are first encoded in a *compact* form, whose spacing, escapes and exponents are up to the
encoder. ``restyle`` turns many of them at once into the bytes that ``json.dumps`` writes.
"""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from json.encoder import c_make_encoder, encode_basestring_ascii  # type: ignore[attr-defined]
from typing import Any

from mrlite.protocol import as_json


def _standard_encoder(*, sort_keys: bool = False, comma: str = ",") -> Callable[[Any], bytes]:
    # JSONEncoder.encode builds this object anew for each value, which doubles the cost.
    parts = c_make_encoder(
        None, as_json, encode_basestring_ascii, None, ":", comma, sort_keys, False, True
    )
    return lambda value: ("".join(parts(value, 0)) + "\n").encode()


standard = _standard_encoder()  # like ``encode``, without orjson
_standard_lines = _standard_encoder(comma="\n")
_standard_sorted = _standard_encoder(sort_keys=True)
_scan = json.JSONDecoder().decode
_N = ord("n")
_NUMBER_SHAPES = bytes(48 if 48 <= b <= 57 else 46 if b == 46 else 32 for b in range(256))
_EXPONENT_SHAPES = bytes(
    48 if b in b"0123456789+-" else b if b in b"e." else 32 for b in range(256)
)
_NOT_MARKS = bytes(b for b in range(256) if b not in b'",: ')

try:
    import orjson
except ImportError:  # a cluster node, with nothing but Python

    def encode(value: Any) -> bytes:
        """A value's compact form, and a newline."""
        return standard(value)

    FIELD, LINE, KEY = range(3)

    def try_encode(value: Any, default: Any, style: int, /) -> bytes:
        """Like ``encode`` (LINE) or ``encode_key`` (KEY); a FIELD has no newline. It may refuse a
        value with TypeError, and a result that has ``null`` in it may be wrong."""
        if style == FIELD:
            return standard(value)[:-1]
        return encode_key(value) if style == KEY else standard(value)

    def encode_scalars(scalars: list[Any]) -> list[bytes]:
        """What ``encode`` gives for each of some strings, numbers or None."""
        return _exact_scalars(scalars).splitlines(keepends=True)

    def scalar_keys(keys: list[Any]) -> list[bytes]:
        """What ``json.dumps`` writes for each of some strings, integers or None."""
        return _exact_scalars(keys).splitlines()

    def encode_key(key: Any) -> bytes:
        """Like ``encode``, but equal for all keys that decode to the same thing."""
        text = standard(key)
        return text if text.find(b"{") < 0 else _standard_sorted(_scan(text.decode()))

    def decode(text: bytes) -> Any:
        return _scan(text.decode())

    def decode_each(texts: list[bytes]) -> list[Any]:
        """Decodes texts from outside, each of which must be one whole value."""
        return [_scan(text.decode()) for text in texts]

else:
    _dumps, _loads = orjson.dumps, orjson.loads
    try_encode = _dumps
    FIELD = (
        orjson.OPT_PASSTHROUGH_DATACLASS
        | orjson.OPT_PASSTHROUGH_DATETIME
        | orjson.OPT_PASSTHROUGH_SUBCLASS
    )
    LINE = FIELD | orjson.OPT_APPEND_NEWLINE
    KEY = LINE | orjson.OPT_SORT_KEYS

    def encode_scalars(scalars: list[Any]) -> list[bytes]:
        with suppress(TypeError):
            text = _dumps(scalars)[1:-1].replace(b",", b"\n") + b"\n"
            lines = text.splitlines(keepends=True)
            # There are more lines if a string had a comma.
            if len(lines) == len(scalars) and not (_N in text and b"null\n" in lines):
                return lines
        return _exact_scalars(scalars).splitlines(keepends=True)

    def scalar_keys(keys: list[Any]) -> list[bytes]:
        with suppress(TypeError):
            text = _dumps(keys)[1:-1]
            if _is_printable(text) and len(fields := text.split(b",")) == len(keys):
                return fields
        return _exact_scalars(keys).splitlines()

    def encode(value: Any) -> bytes:
        try:
            text = _dumps(value, as_json, LINE)
        except TypeError:  # a huge integer, a surrogate, a dict key that is no string
            return standard(value)
        # A null may have been NaN or an infinity.
        if _N in text and value is not None and text.find(b"null") >= 0:
            return standard(value)
        return text

    def encode_key(key: Any) -> bytes:
        try:
            text = _dumps(key, as_json, KEY)
            if _N not in text or key is None or text.find(b"null") < 0:
                return text
        except TypeError:
            pass
        plain = _scan(standard(key).decode())
        try:
            text = _dumps(plain, None, KEY)
        except TypeError:
            return _standard_sorted(plain)
        return text if text.find(b"null") < 0 else _standard_sorted(plain)

    def _has_huge_integer(text: bytes) -> bool:
        """orjson would read one as a float. A false alarm only costs time."""
        shapes = text.translate(_NUMBER_SHAPES)
        # Among digits, rfind takes half the time of find.
        return shapes.startswith(b"0" * 19) or shapes.rfind(b" " + b"0" * 19) >= 0

    def decode(text: bytes) -> Any:
        if len(text) < 19 or not _has_huge_integer(text):
            try:
                return _loads(text)
            except ValueError:  # NaN, a surrogate, or no JSON at all
                pass
        return _scan(text.decode())

    def decode_each(texts: list[bytes]) -> list[Any]:
        if not _has_huge_integer(b"\n".join(texts)):
            try:
                return list(map(_loads, texts))
            except ValueError:
                pass
        return list(map(decode, texts))


def _exact_scalars(scalars: list[Any]) -> bytes:
    """A line for each, as ``json.dumps`` writes it. There must be at least one."""
    return _standard_lines(scalars)[1:-2] + b"\n"


def _is_printable(text: bytes) -> bool:
    """Whether it has no character that ``json`` would escape and orjson would not."""
    return text.isascii() and 0x7F not in text


def restyle(compact: bytes, *, ascii_only: bool = True) -> bytes:
    """Compact values, with any control characters between them, as ``json.dumps`` writes them."""
    # With escaped backslashes and quotes out of the way, every quote starts or ends a string.
    escaped = b"\\" in compact
    text = compact.replace(b"\\\\", b"\0").replace(b'\\"', b"\1") if escaped else compact
    text = _spaced(text)
    if ascii_only and not _is_printable(text):
        text = _ascii(text)
    elif not ascii_only and escaped:
        text = re.sub(r"(?:\\u[0-9a-f]{4})+", _unescape, text.decode()).encode()
    return text.replace(b"\1", b'\\"').replace(b"\0", b"\\\\") if escaped else text


def _spaced(text: bytes) -> bytes:
    """With spaces after separators and floats as ``repr`` has them. No quote is escaped."""
    has_marks = b"," in text or b":" in text or b" " in text
    marks = text.translate(None, _NOT_MARKS).replace(b'""', b"") if has_marks else b""
    shapes = text.translate(_EXPONENT_SHAPES)
    has_odd_float = shapes.find(b"0e0") >= 0 or (b"." in shapes and text.find(b"0.0000") >= 0)
    if not has_odd_float:
        if not marks:
            return text
        if b'"' not in marks and b" " not in marks:  # no string holds a separator
            return text.replace(b",", b", ").replace(b":", b": ")
    parts = text.split(b'"')
    outside = b'"'.join(parts[::2]).replace(b" ", b"")  # values from outside may be spaced
    if has_odd_float:
        outside = _standard_floats(outside)
    parts[::2] = outside.replace(b",", b", ").replace(b":", b": ").split(b'"')
    return b'"'.join(parts)


def _standard_floats(text: bytes) -> bytes:
    """Encoders agree on a float's digits, but not on when and how to write an exponent."""
    odd = rb"(?<![\d.])(?:0\.0000\d+|\d(?:\.\d+)?e[-+]?\d+)"
    return re.sub(odd, lambda number: b"%r" % float(number[0]), text)


def _ascii(text: bytes) -> bytes:
    """No backslash is escaped, so Python's own escapes stand out where they are not JSON's."""
    text = text.decode().encode("ascii", "backslashreplace")
    text = text.replace(b"\\x", b"\\u00").replace(b"\x7f", b"\\u007f")
    return re.sub(rb"\\U(.{8})", _surrogate_pair, text) if b"\\U" in text else text


def _surrogate_pair(escape: re.Match[bytes]) -> bytes:
    return encode_basestring_ascii(chr(int(escape[1], 16)))[1:-1].encode()


def _unescape(escapes: re.Match[str]) -> str:
    readable = json.dumps(json.loads(f'"{escapes[0]}"'), ensure_ascii=False)[1:-1]
    return readable.encode(errors="backslashreplace").decode()  # a lone surrogate stays escaped
