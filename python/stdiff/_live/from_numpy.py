"""NumPy's arrays and scalars, with the dtypes of ml_dtypes too."""

from __future__ import annotations

import sys

from .tensor import HOST, Layout, Tensor, Unreadable, deferred, dtype_named, in_place


def is_array(value: object) -> bool:
    numpy = sys.modules.get("numpy")
    return numpy is not None and isinstance(value, (numpy.ndarray, numpy.generic))


def describe(value: object) -> Tensor:
    import numpy

    masked = sys.modules.get("numpy.ma")
    if masked is not None and isinstance(value, masked.MaskedArray):
        raise Unreadable("it is a masked array", "give its `data` and its `mask` as two arrays")
    # A view of our own keeps its shape, and NumPy refuses to resize an array that has one.
    array = numpy.asarray(value).view()
    dtype = dtype_named(array.dtype.name)
    size = array.itemsize
    big_endian = array.dtype.byteorder == ">"
    address, _is_read_only = array.__array_interface__["data"]

    # A field of a packed record does not lie a whole number of elements from the next.
    if any(length > 1 and stride % size for length, stride in zip(array.shape, array.strides)):
        layout = Layout(dtype, size, array.shape, None, big_endian)
        # Its strides are whole in bytes, so with an axis for the bytes of an element it has a span.
        as_bytes = Layout("U8", 1, (*array.shape, size), (*array.strides, 1))
        return deferred(layout, lambda: describe(array.copy(order="C")), as_bytes.span(HOST, address))

    layout = Layout(dtype, size, array.shape, [stride // size for stride in array.strides], big_endian)
    return in_place(layout, address, owner=array)
