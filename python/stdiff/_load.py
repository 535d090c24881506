"""`load`, and what it returns."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from . import _keywords, _native
from ._dtypes import TO_PYTHON
from ._errors import error
from ._sides import Stored

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from typing_extensions import Unpack

    from ._keyword_types import LoadKeywords

# The settings that say how a checkpoint is opened.
OFFERED = {name: _keywords.SETTINGS[name] for name in ("variant", "raw")}


class Weights(Mapping[str, "NDArray[Any]"]):
    """A checkpoint's tensors by name, from `stdiff.load`. Each look-up reads one, into a new NumPy array."""

    __module__ = "stdiff"

    def __init__(self, native: _native.Weights) -> None:
        self._native = native
        self._names = dict.fromkeys(native.names())

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in self._names:
            raise KeyError(name)
        return _as_array(name, self._native.read(name))

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        return f"<stdiff.Weights of {self._native.source!r}: tensors={len(self)}>"


def load(source: str | os.PathLike[str], **keywords: Unpack[LoadKeywords]) -> Weights:
    """Opens a checkpoint of any format as a lazy mapping of NumPy arrays. Nothing in the file is executed.

    Quantized weights are decoded, and a GGUF file's have their Hugging Face names and layout, unless `raw`.
    BF16 and FP8 come in the dtypes of ml_dtypes.

    Raises:
        stdiff.Error: It cannot be opened. A look-up raises this if the tensor cannot be decoded, or has changed.
    """
    given = _keywords.parse("load", keywords, OFFERED)
    return Weights(_native.Weights(Stored(os.fsdecode(source)), given))


class _Bytes:
    """Lends NumPy a tensor's bytes. The array keeps this alive."""

    def __init__(self, values: _native.Values) -> None:
        self.values = values
        is_read_only = False
        self.__array_interface__ = {
            "version": 3,
            "typestr": "|u1",
            "shape": (values.length,),
            "data": (values.address, is_read_only),
        }


def _as_array(name: str, values: _native.Values) -> NDArray[Any]:
    import ml_dtypes
    import numpy

    if values.dtype not in TO_PYTHON:
        raise error(f"{name!r}: NumPy has no dtype for {values.dtype}", "leave it out")
    dtype_name = TO_PYTHON[values.dtype]
    dtype = numpy.dtype(getattr(ml_dtypes, dtype_name, dtype_name))
    if values.length == 0:
        return numpy.empty(values.shape, dtype)
    return numpy.asarray(_Bytes(values)).view(dtype).reshape(values.shape)


_keywords.document(load, OFFERED)
