"""Any other library's tensors, through DLPack."""

from __future__ import annotations

from typing import Any

from .. import _native
from .._sides import Live, NamedTensor
from .tensor import Layout, Tensor, Unreadable, deferred, dtype_named, in_place

# The first version that can mark a tensor as read-only. NumPy exports no such array in an older one.
VERSION = (1, 0)

# From dlpack.h: kDLCPU, and the pinned host memory of kDLCUDAHost and kDLROCMHost.
CPU = 1
HOST_DEVICES = (CPU, 3, 11)

# Its DLDataTypeCode. The name of each of the first kind ends in its bits.
SIZED_TYPES = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex"}
BYTE_TYPES = {
    6: "bool",
    10: "float8_e4m3fn",
    11: "float8_e4m3fnuz",
    12: "float8_e5m2",
    13: "float8_e5m2fnuz",
    14: "float8_e8m0fnu",
}
BITS_PER_BYTE = 8


def describe(value: Any) -> Tensor:
    try:
        exported = _export(value)
    except Exception:
        device_type, _device_id = value.__dlpack_device__()
        if device_type in HOST_DEVICES:
            raise
        # Some devices export nothing but copies. This one is made for its dtype and shape, and let go.
        return deferred(_layout(_export_to_host(value)), lambda: _copy_to_host(value), span=None)

    layout = _layout(exported)
    if exported.device_type in HOST_DEVICES:
        return in_place(layout, exported.address, owner=(exported, value))
    span = layout.span(f"DLPack {tuple(value.__dlpack_device__())}", exported.address)
    return deferred(layout, lambda: _copy_to_host(value), span)


def _export(value: Any) -> _native.Dlpack:
    try:
        capsule = value.__dlpack__(max_version=VERSION)
    except TypeError:
        # A producer from before that version takes no such keyword.
        capsule = value.__dlpack__()
    return _native.Dlpack(capsule)


def _export_to_host(value: Any) -> _native.Dlpack:
    exported = _native.Dlpack(value.__dlpack__(max_version=VERSION, dl_device=(CPU, 0), copy=True))
    if exported.device_type not in HOST_DEVICES:
        raise Unreadable("its library did not copy it to the host", "copy it to the host yourself")
    return exported


def _copy_to_host(value: Any) -> Tensor:
    exported = _export_to_host(value)
    layout = _layout(exported)
    tensor = in_place(layout, exported.address, owner=exported)
    if layout.is_row_major:
        return tensor
    # DLPack cannot ask for an order, so the library puts the elements in theirs.
    side = Live("a copy on the host", [NamedTensor("tensor", tensor)], metadata={})
    values = _native.read_row_major(side, "tensor")
    return in_place(Layout(layout.dtype, layout.element_bytes, layout.shape, None), values.address, owner=values)


def _layout(exported: _native.Dlpack) -> Layout:
    code = exported.type_code
    if exported.lanes == 1 and code in SIZED_TYPES:
        name = f"{SIZED_TYPES[code]}{exported.bits}"
    elif exported.lanes == 1 and code in BYTE_TYPES and exported.bits == BITS_PER_BYTE:
        name = BYTE_TYPES[code]
    else:
        name = f"DLPack type {code}, {exported.lanes} x {exported.bits} bits"
    return Layout(dtype_named(name), exported.bits // BITS_PER_BYTE, exported.shape, exported.strides)
