"""Playfilo's home folder and its `config.toml`."""

import difflib
import os
import re
import tomllib
import types
import typing
from collections.abc import Collection, Mapping
from dataclasses import MISSING, dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

from playfilo.errors import PlayfiloError, UsageError
from playfilo.fs import user_path

T = TypeVar("T")

_KEYS = (
    "model",
    "thinking",
    "scope",
    "store",
    "limits",
    "retry",
    "compaction",
    "briefing",
    "permissions",
    "tasks",
    "snapshots",
    "providers",
    "mcp",
    "terminal",
)
_KINDS = {str: "text in quotes", bool: "true or false", int: "a whole number from 0 up", float: "a number from 0 up"}


class _Invalid(ValueError):
    pass


@dataclass(frozen=True)
class Config:
    home: Path
    environ: Mapping[str, str]
    table: Mapping[str, Any]

    @property
    def file(self) -> Path:
        return self.home / "config.toml"

    def section(self, name: str, kind: type[T]) -> T:
        """Read `[name]` into the dataclass of the package that it configures."""
        return typing.cast("T", self.value(name, kind, self._checked(name, kind, {})))

    def value(self, name: str, kind: Any, default: Any = None) -> Any:
        return self._checked(name, kind, self.table[name]) if name in self.table else default

    def with_settings(self, settings: Mapping[str, Any]) -> "Config":
        """With a program's own settings laid over the file's."""
        try:
            _refuse_unknown(settings, _KEYS, "")
        except _Invalid as error:
            raise UsageError(f"settings: {error}") from None
        return Config(self.home, self.environ, _merged(self.table, settings))

    def _checked(self, name: str, kind: Any, value: Any) -> Any:
        try:
            return convert(value, kind, name)
        except _Invalid as error:
            raise PlayfiloError(f"{self.file}: {error}") from None


def load_config(home: str | os.PathLike[str] | None = None, environ: Mapping[str, str] | None = None) -> Config:
    environ = dict(os.environ if environ is None else environ)
    folder = user_path(home or environ.get("PLAYFILO_HOME") or "~/.playfilo").absolute()
    file = folder / "config.toml"
    try:
        table = tomllib.loads(file.read_text("utf-8-sig"))
        _refuse_unknown(table, _KEYS, "")
    except FileNotFoundError:
        table = {}
    except UnicodeDecodeError:
        raise PlayfiloError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, ValueError, RecursionError) as error:
        raise PlayfiloError(f"{file}: {error}. Mend the file, or move it away to use the defaults.") from None
    return Config(folder, environ, table)


def _merged(under: Any, over: Any) -> Any:
    if not (isinstance(under, Mapping) and isinstance(over, Mapping)):
        return over
    return {**under, **{key: _merged(under.get(key), value) for key, value in over.items()}}


def _refuse_unknown(table: Mapping[str, Any], known: Collection[str], prefix: str) -> None:
    for key in table:
        if key not in known:
            close = difflib.get_close_matches(key.lower(), known, n=1)
            hint = f"did you mean {prefix}{close[0]}?" if close else f"known: {', '.join(known)}"
            raise _Invalid(f"unknown setting {prefix}{key} ({hint})")


def _unquoted(value: Any) -> Any:
    """`"20"` and `"true"` mean what they say."""
    if isinstance(value, str) and re.fullmatch(
        r"true|false|(0|[1-9][0-9]{0,17})(\.[0-9]+)?", word := value.strip().lower()
    ):
        return tomllib.loads(f"value = {word}")["value"]
    return value


def convert(value: Any, kind: Any, name: str) -> Any:
    """The value as `kind`, or a `ValueError` that names the setting."""
    # Pydantic would do this, but importing it costs more than a whole `playfilo life`.
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if kind is Any:
        return value
    if origin in (types.UnionType, typing.Union):
        return convert(value, arguments[0], name)
    if origin is Literal:
        if (word := str(value).strip().lower()) not in arguments:
            raise _Invalid(f"{name} must be one of {', '.join(arguments)}, not {value!r}")
        return word
    if origin is tuple:
        if not isinstance(value, list):
            raise _Invalid(f"{name} must be a list")
        return tuple(convert(item, arguments[0], name) for item in value)
    if kind in _KINDS:
        value = value if kind is str else _unquoted(value)
        allowed = (int, float) if kind is float else (kind,)
        if type(value) not in allowed or (kind is not str and not value >= 0):
            raise _Invalid(f"{name} must be {_KINDS[kind]}, not {value!r}")
        return value
    if not isinstance(value, dict):
        raise _Invalid(f"{name} must be a table, written [{name}]")
    if not (isinstance(kind, type) and is_dataclass(kind)):
        return {key: convert(item, arguments[1], f"{name}.{key}") for key, item in value.items()}
    hints = typing.get_type_hints(kind)
    _refuse_unknown(value, hints, f"{name}.")
    for field in fields(kind):
        if field.name not in value and field.default is MISSING and field.default_factory is MISSING:
            raise _Invalid(f"{name}.{field.name} is missing")
    return kind(**{key: convert(item, hints[key], f"{name}.{key}") for key, item in value.items()})
