"""torch's tensors."""

from __future__ import annotations

import sys
from typing import Any

from .tensor import HOST, Layout, Span, Tensor, Unreadable, deferred, dtype_named, in_place

GATHER = "gather the whole tensors first, or save a checkpoint and compare that"


def is_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def refuse_partitioned(value: object) -> None:
    """Under DeepSpeed's ZeRO-3 a module's state dict holds empty tensors, and any two of those are equal."""
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(value, torch.nn.Module):
        for parameter in value.parameters():
            _refuse_placeholder(parameter)


def describe(value: Any) -> Tensor:
    _refuse_unreadable(value)
    tensor = value.detach()
    dtype = dtype_named(str(tensor.dtype).removeprefix("torch."))
    layout = Layout(dtype, tensor.element_size(), tuple(tensor.shape), tensor.stride())

    if _is_wrapper(tensor):
        if tensor.device.type == HOST:
            cause = f"it is a {type(value).__name__}, which computes its values in its own way"
            raise Unreadable(cause, "convert it to a plain tensor, or save a checkpoint and compare that")
        return deferred(layout, lambda: _copy_to_host(tensor), span=None)

    if tensor.device.type != HOST:
        return deferred(layout, lambda: _copy_to_host(tensor), _span_on_device(tensor, layout))

    span = layout.span(HOST, tensor.data_ptr())
    storage = tensor.untyped_storage()
    # FSDP frees a parameter by shrinking its storage, and leaves its shape.
    if span.length > 0 and tensor.storage_offset() * layout.element_bytes + span.length > storage.nbytes():
        raise Unreadable("its storage has been freed", GATHER)
    # With either bit set, the bytes are not the values.
    if tensor.is_conj() or tensor.is_neg():
        return deferred(layout, lambda: _copy_to_host(tensor), span)
    return in_place(layout, tensor.data_ptr(), owner=tensor)


def _copy_to_host(tensor: Any) -> Tensor:
    return describe(tensor.cpu().resolve_conj().resolve_neg().contiguous())


def _span_on_device(tensor: Any, layout: Layout) -> Span | None:
    try:
        address = tensor.data_ptr()
    except RuntimeError:
        # Some devices, such as XLA's, have no addresses.
        return None
    return layout.span(str(tensor.device), address) if address else None


def _is_wrapper(tensor: Any) -> bool:
    """Whether its class intercepts torch's operations. Its own storage then means nothing."""
    return type(tensor).__torch_dispatch__ is not sys.modules["torch"].Tensor.__torch_dispatch__


def _refuse_unreadable(tensor: Any) -> None:
    _refuse_placeholder(tensor)
    for base in type(tensor).__mro__:
        if base.__name__ in ("DTensor", "ShardedTensor"):
            raise Unreadable(f"it is a {base.__name__}, of which this process has only a part", GATHER)
    if tensor.is_meta:
        raise Unreadable("it is on the meta device, and has no values", "load its weights first")
    if tensor.is_nested:
        raise Unreadable("it is a nested tensor", "give the tensors of its `unbind()`")
    if tensor.layout != sys.modules["torch"].strided:
        raise Unreadable(f"its layout is {tensor.layout}", "give its `to_dense()`")
    if tensor.is_quantized:
        raise Unreadable("it is a quantized tensor", "give its `dequantize()`")


def _refuse_placeholder(tensor: Any) -> None:
    if hasattr(tensor, "ds_numel") and tensor.ds_numel != tensor.numel():
        raise Unreadable("DeepSpeed has partitioned its values over the ranks", GATHER)
