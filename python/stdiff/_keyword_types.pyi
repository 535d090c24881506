"""The keywords, for type checkers alone. A test holds them to the library's table."""

from collections.abc import Iterable
from os import PathLike
from typing import TypedDict

from typing_extensions import TypeAlias

Switch: TypeAlias = bool | None
Count: TypeAlias = int | None
Number: TypeAlias = float | None
Share: TypeAlias = float | str | None
Text: TypeAlias = str | None
List: TypeAlias = str | Iterable[str] | None
Path: TypeAlias = str | PathLike[str] | None

class LoadKeywords(TypedDict, total=False):
    variant: Text
    raw: Switch

class _OneSideKeywords(LoadKeywords, total=False):
    only: List
    ignore: List
    threads: Count
    rename: List
    cast: Text
    lora: Path

class FingerprintKeywords(_OneSideKeywords, total=False):
    prefix: Text

class CompareKeywords(_OneSideKeywords, total=False):
    before_prefix: Text
    after_prefix: Text
    no_renames: Switch
    structure_only: Switch
    whole: Switch
    explain: Switch
    updates: Switch
    base: Path
    atol: Number
    rtol: Share
    close: Switch
    max_ulps: Count
    max_rel_l2: Share
    min_cosine: Share
    max_changed_fraction: Share
    max_mean_delta: Number
    max_std_delta: Number
    applied_within: Share
    frozen: List
    expect_changed: List
    min_rel_l2: Share
    allow: List
    deny: List
    policy: Path
