"""Ids as numpy arrays of UTF-8 bytes, which are compared, sorted and joined without a Python object for each.

An array's ids are padded with NUL to a width of whole 64-bit words. Where that would waste much memory, or an id holds
NUL, the array holds `bytes` objects, which is slower and gives the same results.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Column = NDArray[Any]

_WIDEST = 512  # bytes
_ODD = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio, which spreads a word's low bits upwards


def edges(texts: Any) -> Column:
    """Where each text of an Arrow array starts in its buffer, and where the last one ends."""
    return np.frombuffer(texts.buffers()[1], np.int32)[texts.offset : texts.offset + len(texts) + 1]


def cut(content: bytes, starts: Column, ends: Column) -> Column:
    """The ids that stand between those places."""
    lengths = ends - starts
    width = -(-int(lengths.max(initial=1)) // 8) * 8
    if _is_wasteful(width, len(starts), len(content)):
        return np.array([content[start:end] for start, end in zip(starts.tolist(), ends.tolist())], object)
    if len(starts) and starts[-1] + width > len(content):
        content += bytes(width)
    kind = "u8" if width == 8 else f"V{width}"
    at_every_byte = np.ndarray(max(len(content) - width + 1, 0), kind, content, strides=(1,))
    words = at_every_byte[starts].view(np.uint64)
    masks = np.tri(width + 1, width, -1, np.uint8) * np.uint8(255)
    words &= masks.view(np.uint64).take(lengths, axis=0).reshape(-1)
    return words.view(f"S{width}")


def encoded(ids: Sequence[str]) -> Column:
    content = "\0".join([*ids, ""]).encode(errors="surrogatepass")
    ends = np.flatnonzero(np.frombuffer(content, np.uint8) == 0)
    if len(ends) > len(ids):
        return np.array([each.encode(errors="surrogatepass") for each in ids], object)
    return cut(content, np.append(0, ends + 1)[:-1], ends)


def decoded(ids: Column) -> list[str]:
    """Of ids from a file, which hold no NUL."""
    return b"\0".join(ids.tolist()).decode().split("\0") if len(ids) else []


def concatenated(parts: Sequence[Column]) -> Column:
    width, count = max(part.itemsize for part in parts), sum(map(len, parts))
    wasteful = _is_wasteful(width, count, sum(part.nbytes for part in parts))
    return np.concatenate([part.astype(object) for part in parts] if wasteful else parts)


def grouped(groups: Column, order: Column) -> Column:
    """The order of rows by group, and within a group as in ``order``. Quicker than a stable argsort."""
    keys = groups[order].astype(np.int64) << 32 | np.arange(len(order))
    keys.sort()
    return order.take(keys & 0xFFFFFFFF)


def falling_within(ids: Column, is_tied: Column) -> Column:
    """The ids, with each stretch of tied ones sorted by falling text. ``is_tied`` is between each id and the next."""
    if not is_tied.any():
        return ids
    order, follows = np.arange(len(ids)), np.concatenate([[False], is_tied, [False]])
    # Word by word, each time among the ids that the words before left tied.
    for word in [ids] if ids.dtype == object else ids.view(">u8").reshape(len(ids), -1).T:
        if not len(tied := np.flatnonzero(follows[1:] | follows[:-1])):
            break
        keys = word[order[tied]].astype(word.dtype.newbyteorder("="))
        if (keys != keys[0]).any():
            within = grouped(np.cumsum(~follows[tied]), np.argsort(keys)[::-1])
            order[tied], keys = order[tied[within]], keys[within]
            follows[tied[1:]] &= keys[1:] == keys[:-1]
    return ids.take(order)


def repeats(groups: Column, ids: Column) -> tuple[Column, Column]:
    """Each row whose group has had its id before, second; and first, the last earlier row that had it."""
    row_bits = np.uint64((1 << len(ids).bit_length()) - 1)
    keys = _hashes(groups, ids)
    keys &= ~row_bits
    keys |= np.arange(len(ids), dtype=np.uint32 if len(ids) < 1 << 32 else np.uint64)
    keys.sort()  # several times quicker than argsort, so the row's number rides along below the hash
    alike = np.flatnonzero((keys[1:] ^ keys[:-1]) <= row_bits)
    earlier, later = ((keys[at] & row_bits).astype(np.intp) for at in (alike, alike + 1))
    same = (groups[earlier] == groups[later]) & (ids[earlier] == ids[later])
    if same.all():
        return earlier, later
    # Different pairs share a hash, and may stand between equal ones. The rows of those hashes are compared in full.
    hashes = keys[alike] & ~row_bits
    mixed = np.isin(hashes, hashes[~same])
    last: dict[tuple[int, bytes], int] = {}
    found = []
    for row in sorted({*earlier[mixed].tolist(), *later[mixed].tolist()}):
        if (pair := (groups[row], ids[row])) in last:
            found.append((last[pair], row))
        last[pair] = row
    more = np.array(found, np.intp).reshape(-1, 2)
    return np.append(earlier[~mixed], more[:, 0]), np.append(later[~mixed], more[:, 1])


def _hashes(groups: Column, ids: Column) -> Column:
    if ids.dtype == object:
        ids = np.fromiter(map(hash, ids), np.int64, len(ids))
    hashes = groups.astype(np.uint64)
    hashes *= _ODD
    for place, word in enumerate(ids.view(np.uint64).reshape(len(ids), ids.itemsize // 8).T):
        if place:
            hashes ^= hashes >> np.uint64(29)
        hashes ^= word
        hashes *= _ODD
    return hashes


def _is_wasteful(width: int, count: int, size: int) -> bool:
    return width > _WIDEST or (width - 64) * count > 4 * size
