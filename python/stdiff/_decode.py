"""Makes the types of `stdiff.results` from the JSON report, by their annotations."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, Union, get_args, get_origin, get_type_hints

Decoder = Callable[[Any], Any]


@functools.cache
def decoder(annotation: Any) -> Decoder:
    origin = get_origin(annotation)
    arguments = get_args(annotation)
    # The only unions there are `Optional[X]`, and the only tuples `tuple[X, ...]`.
    if origin is Union:
        decode_present = decoder(arguments[0])
        return lambda value: None if value is None else decode_present(value)
    if origin is tuple:
        decode_item = decoder(arguments[0])
        return lambda items: tuple(map(decode_item, items))
    if origin is dict:
        decode_value = decoder(arguments[1])
        return lambda entries: {key: decode_value(value) for key, value in entries.items()}
    if isinstance(annotation, type) and dataclasses.is_dataclass(annotation):
        return _record_decoder(annotation)
    return lambda value: value


def _record_decoder(record: type) -> Decoder:
    decoders = {name: decoder(annotation) for name, annotation in get_type_hints(record).items()}

    def decode(entries: dict[str, Any]) -> Any:
        fields = {}
        for name, decode_field in decoders.items():
            # `from_` stands for `from`, which Python has taken.
            key = name.removesuffix("_")
            if key in entries:
                fields[name] = decode_field(entries[key])
        return record(**fields)

    return decode
