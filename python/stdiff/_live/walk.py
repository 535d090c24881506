"""Flattens a side as the library flattens a torch file: tensors get dotted names, and plain values become metadata."""

from __future__ import annotations

import contextlib
import dataclasses
import pickle
from collections.abc import Iterator, Mapping
from typing import Any

from .._errors import Error, error
from .._sides import Live, NamedTensor
from . import from_dlpack, from_numpy, from_torch, plain
from .tensor import Deferred, Memory, Tensor, Unreadable

# Both are as in a torch file.
MAX_DEPTH = 100
LONE_TENSOR = "tensor"


def flatten(side: object, label: str) -> Live:
    walk = _Walk(label)
    walk.visit(side, name="")
    if not walk.tensors:
        advice = "give a path, a mapping of arrays or tensors, or something with a `state_dict()`"
        raise error(f"{label}: it holds no tensors", advice)
    tensors = [NamedTensor(name, tensor) for name, tensor in walk.tensors.items()]
    return Live(label, tensors, plain.spell(label, walk.plain_values))


class _Walk:
    def __init__(self, label: str) -> None:
        self.label = label
        self.tensors: dict[str, Tensor] = {}
        self.plain_values: dict[str, object] = {}
        self.ancestors: list[object] = []

    def visit(self, value: object, name: str) -> None:
        with _errors_named(self.label, name):
            tensor = _as_tensor(value)
            if tensor is not None:
                self.add_tensor(tensor, name or LONE_TENSOR)
            elif plain.is_plain(value):
                self.add_plain(value, name)
            else:
                self.visit_container(value, name)

    def visit_container(self, value: Any, name: str) -> None:
        if any(value is ancestor for ancestor in self.ancestors):
            raise Unreadable("it holds itself", "leave out the reference that closes the circle")
        if len(self.ancestors) == MAX_DEPTH:
            raise Unreadable(f"it is nested past the limit of {MAX_DEPTH} levels", "flatten it")

        self.ancestors.append(value)
        if _offers(value, "state_dict"):
            from_torch.refuse_partitioned(value)
            self.visit(value.state_dict(), name)
        elif isinstance(value, Mapping):
            for key, item in value.items():
                self.visit(item, _child_name(name, self.key_text(key)))
        elif isinstance(value, (list, tuple)):
            for index, item in enumerate(value):
                self.visit(item, _child_name(name, str(index)))
        else:
            cause = f"stdiff cannot look inside a {type(value).__qualname__}"
            raise Unreadable(cause, "give a tensor, a dict, a list or a plain value in its place, or leave it out")
        self.ancestors.pop()

    def key_text(self, key: object) -> str:
        if isinstance(key, str):
            return str.__str__(key)
        if type(key) is int:
            return str(key)
        if not plain.is_plain(key):
            raise Unreadable(f"one of its keys is a {type(key).__qualname__}, which gives no name", "use text as keys")
        return plain.spell(self.label, {"key": key})["key"]

    def add_tensor(self, tensor: Tensor, name: str) -> None:
        self.check_name(name)
        if isinstance(tensor.data, Deferred):
            tensor = dataclasses.replace(tensor, data=_with_errors_named(tensor.data, self.label, name))
        self.tensors[name] = tensor

    def add_plain(self, value: object, name: str) -> None:
        self.check_name(name)
        # A lambda or a local class fails here, where its name is known.
        pickle.dumps(value, plain.PROTOCOL)
        self.plain_values[name] = value

    def check_name(self, name: str) -> None:
        if name in self.tensors or name in self.plain_values:
            raise Unreadable("two values have this name, once nested keys are joined by dots", "rename one of them")
        # The library's names are UTF-8, which has no lone surrogates.
        name.encode()


def _as_tensor(value: object) -> Tensor | None:
    if from_torch.is_tensor(value):
        return from_torch.describe(value)
    if from_numpy.is_array(value):
        return from_numpy.describe(value)
    if _offers(value, "__dlpack__"):
        return from_dlpack.describe(value)
    if _offers(value, "__array_interface__"):
        return from_numpy.describe(value)
    return None


def _offers(value: object, attribute: str) -> bool:
    # Some mappings have their keys as attributes, and a class has those of its instances.
    if isinstance(value, (Mapping, type)):
        return hasattr(type(value), attribute)
    return hasattr(value, attribute)


def _child_name(parent: str, key: str) -> str:
    return f"{parent}.{key}" if parent else key


def _with_errors_named(data: Deferred, label: str, name: str) -> Deferred:
    def fetch() -> Memory:
        with _errors_named(label, name):
            return data.fetch()

    return Deferred(fetch, data.length)


@contextlib.contextmanager
def _errors_named(label: str, name: str) -> Iterator[None]:
    """Raises whatever goes wrong as an `Error` that names the value."""
    try:
        yield
    except Error:
        raise
    except Exception as failure:
        place = f"{label}: {name!r}" if name else label
        if isinstance(failure, Unreadable):
            raise error(f"{place}: {failure.cause}", failure.advice) from None
        cause = f"{place}: reading it raised {type(failure).__name__}: {failure}"
        raise error(cause, "give a plain tensor or value in its place, or leave it out") from failure
