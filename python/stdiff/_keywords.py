"""Turns keywords into the library's settings. Their names, kinds and help all come from its table."""

from __future__ import annotations

import difflib
import numbers
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any

from . import _native
from ._errors import wrong_type


class Kind(Enum):
    """The library's `SettingKind`. Each value says what the keyword takes."""

    SWITCH = "True or False"
    COUNT = "an int"
    NUMBER = "a number"
    SHARE = "a number or a percentage such as '5%'"
    TEXT = "a str"
    LIST = "a str or a list of them"
    PATH = "a path"


@dataclass(frozen=True)
class Setting:
    name: str
    kind: Kind
    value_name: str
    help: str


@dataclass(frozen=True)
class Given:
    """One value of one setting, as it would be typed after the flag."""

    name: str
    value: str

    @property
    def is_path(self) -> bool:
        return SETTINGS[_keyword(self.name)].kind is Kind.PATH


def _keyword(name: str) -> str:
    return name.replace("-", "_")


SETTINGS: Mapping[str, Setting] = {
    _keyword(row["name"]): Setting(row["name"], Kind[row["kind"].upper()], row["value_name"], row["help"])
    for row in _native.all_settings()
}


def parse(function: str, keywords: Mapping[str, object], offered: Mapping[str, Setting] = SETTINGS) -> list[Given]:
    """Raises TypeError for an unknown keyword or a wrong type. The library judges the values."""
    given = []
    for keyword, value in keywords.items():
        if keyword not in offered:
            raise _unknown(function, keyword, offered)
        if value is None or value is False:
            continue
        setting = offered[keyword]
        texts = _as_texts(setting.kind, value)
        if texts is None:
            raise wrong_type(function, keyword, setting.kind.value, value)
        given += [Given(setting.name, text) for text in texts]
    return given


def reusable(function: str, keywords: Mapping[str, object]) -> dict[str, Any]:
    """The same keywords, checked, for several calls. Each list is a `list`, since an iterator serves only once."""
    checked: dict[str, Any] = {}
    for keyword, value in keywords.items():
        given = parse(function, {keyword: value})
        is_list = SETTINGS[keyword].kind is Kind.LIST
        checked[keyword] = [setting.value for setting in given] if is_list else value
    return checked


def document(function: object, offered: Mapping[str, Setting] = SETTINGS) -> None:
    """Lists the keywords at the end of a docstring, for `help`."""
    lines = [function.__doc__ or "", "Keywords:"]
    for keyword, setting in offered.items():
        lines.append(f"    {keyword}={setting.value_name or True}: {setting.help}.")
    function.__doc__ = "\n".join(lines)


def _unknown(function: str, keyword: str, offered: Iterable[str]) -> TypeError:
    message = f"{function}() got an unexpected keyword argument {keyword!r}"
    nearest = difflib.get_close_matches(keyword, offered, n=1)
    if nearest:
        message += f". Did you mean {nearest[0]!r}?"
    return TypeError(message)


def _as_texts(kind: Kind, value: object) -> list[str] | None:
    """None if a setting of this kind cannot have a value of this type."""
    # A bool is a number too, and `atol=True` would be a tolerance of 1.
    if value is True:
        return ["true"] if kind is Kind.SWITCH else None
    if kind is Kind.COUNT and isinstance(value, numbers.Integral):
        return [str(int(value))]
    if kind in (Kind.NUMBER, Kind.SHARE) and isinstance(value, numbers.Real):
        return [repr(float(value))]
    if kind in (Kind.SHARE, Kind.TEXT, Kind.LIST) and isinstance(value, str):
        return [value]
    if kind is Kind.PATH and isinstance(value, (str, os.PathLike)):
        return [os.fsdecode(value)]
    if kind is Kind.LIST and isinstance(value, Iterable) and not isinstance(value, Mapping):
        items = list(value)
        if all(isinstance(item, str) for item in items):
            return items
    return None
