from collections.abc import Callable, Iterable, Sequence
from typing import TypedDict, final, type_check_only

from typing_extensions import Self

from ._keywords import Given
from ._sides import Side

__all__ = [
    "VERSION",
    "Dlpack",
    "Report",
    "Values",
    "Weights",
    "Worker",
    "all_settings",
    "compare",
    "fingerprint",
    "fingerprint_would_destroy",
    "format_of",
    "holds_verdict",
    "is_input",
    "metadata_of",
    "read_row_major",
    "with_stated_movement",
    "without_secrets",
]

VERSION: str

@type_check_only
class _Row(TypedDict):
    name: str
    kind: str
    value_name: str
    help: str

@type_check_only
class _Fingerprint(TypedDict):
    text: str
    notes: list[str]

@final
class Dlpack:
    def __new__(cls, capsule: object) -> Self: ...
    @property
    def device_type(self) -> int: ...
    @property
    def type_code(self) -> int: ...
    @property
    def bits(self) -> int: ...
    @property
    def lanes(self) -> int: ...
    @property
    def shape(self) -> list[int]: ...
    @property
    def strides(self) -> list[int] | None: ...
    @property
    def address(self) -> int: ...

@final
class Report:
    def __new__(cls, json: str) -> Self: ...
    @property
    def passed(self) -> bool: ...
    @property
    def warnings(self) -> list[str]: ...
    def render(
        self, format: str, *, all: bool = False, top: int | None = None, sort: str = "drift", color: bool = False
    ) -> str: ...

@final
class Values:
    @property
    def address(self) -> int: ...
    @property
    def length(self) -> int: ...
    @property
    def dtype(self) -> str: ...
    @property
    def shape(self) -> list[int]: ...

@final
class Weights:
    def __new__(cls, side: Side, given: Sequence[Given]) -> Self: ...
    @property
    def source(self) -> str: ...
    def names(self) -> list[str]: ...
    def read(self, name: str) -> Values: ...

@final
class Worker:
    def __new__(cls, before: Side, after: Side, given: Sequence[Given], *, pictures: bool) -> Self: ...
    def measure(self, part: bytes) -> bytes: ...

def all_settings() -> list[_Row]: ...
def compare(
    before: Side,
    after: Side,
    given: Sequence[Given],
    *,
    pictures: bool,
    run_parts: Callable[[list[bytes]], Iterable[bytes]] | None,
) -> Report: ...
def fingerprint(side: Side, given: Sequence[Given]) -> _Fingerprint: ...
def fingerprint_would_destroy(path: str, inputs: Sequence[str]) -> bool: ...
def format_of(path: str) -> str | None: ...
def holds_verdict(path: str) -> bool: ...
def is_input(path: str, inputs: Sequence[str]) -> bool: ...
def metadata_of(label: str, file: bytes) -> dict[str, str]: ...
def read_row_major(side: Side, name: str) -> Values: ...
def with_stated_movement(given: Sequence[Given], names: Sequence[str]) -> list[str]: ...
def without_secrets(message: str) -> str: ...
