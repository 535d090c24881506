"""A tensor as the native module reads it."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from .._dtypes import FROM_PYTHON

HOST = "cpu"


class Unreadable(Exception):
    """A value cannot be compared. The walk adds its name."""

    def __init__(self, cause: str, advice: str) -> None:
        super().__init__(cause, advice)
        self.cause = cause
        self.advice = advice


@dataclass(frozen=True)
class Span:
    """From a tensor's lowest byte to its highest."""

    device: str
    address: int
    length: int


@dataclass(frozen=True)
class Memory:
    """The native module trusts that these bytes are readable host memory for as long as `owner` lives."""

    owner: object
    address: int
    length: int


@dataclass(frozen=True)
class Deferred:
    """Bytes that have to be copied before they can be read. `fetch` gives them in row-major order."""

    fetch: Callable[[], Memory]
    length: int


@dataclass(frozen=True)
class Tensor:
    dtype: str
    shape: Sequence[int]
    # In elements. None is row-major order.
    strides: Sequence[int] | None
    big_endian: bool
    data: Memory | Deferred
    # Where the user's own tensor lies, if that is known.
    span: Span | None


@dataclass(frozen=True)
class Layout:
    """How a library lays a tensor out. Strides are in elements, and None is row-major order."""

    dtype: str
    element_bytes: int
    shape: Sequence[int]
    strides: Sequence[int] | None
    big_endian: bool = False

    @property
    def dense_bytes(self) -> int:
        return math.prod(self.shape) * self.element_bytes

    @property
    def is_row_major(self) -> bool:
        if self.strides is None or self.dense_bytes == 0:
            return True
        expected = 1
        for length, stride in zip(reversed(self.shape), reversed(self.strides)):
            if length > 1 and stride != expected:
                return False
            expected *= length
        return True

    def span(self, device: str, first_element: int) -> Span:
        """Its bytes, given the address of its first element. With a negative stride, others lie below that."""
        if self.strides is None or self.is_row_major:
            return Span(device, first_element, self.dense_bytes)
        reaches = [(length - 1) * stride * self.element_bytes for length, stride in zip(self.shape, self.strides)]
        lowest = first_element + sum(reach for reach in reaches if reach < 0)
        return Span(device, lowest, sum(map(abs, reaches)) + self.element_bytes)


def dtype_named(name: str) -> str:
    if name not in FROM_PYTHON:
        raise Unreadable(f"stdiff cannot read the dtype {name!r} in memory", "convert it to another, or leave it out")
    return FROM_PYTHON[name]


def in_place(layout: Layout, first_element: int, owner: object) -> Tensor:
    span = layout.span(HOST, first_element)
    if first_element == 0 and span.length > 0:
        raise Unreadable("it has a shape and no data", "give a tensor that holds its values")
    strides = None if layout.is_row_major else layout.strides
    memory = Memory(owner, span.address, span.length)
    return Tensor(layout.dtype, layout.shape, strides, layout.big_endian, memory, span)


def deferred(layout: Layout, copy: Callable[[], Tensor], span: Span | None) -> Tensor:
    """`copy` gives the same values in host memory, in row-major order."""

    def fetch() -> Memory:
        host = copy()
        is_alike = host.dtype == layout.dtype and list(host.shape) == list(layout.shape)
        if not is_alike or host.strides is not None or not isinstance(host.data, Memory):
            raise Unreadable("its copy on the host has another dtype, shape or layout", "copy it to the host yourself")
        return host.data

    return Tensor(layout.dtype, layout.shape, None, layout.big_endian, Deferred(fetch, layout.dense_bytes), span)
