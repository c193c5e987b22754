"""Column mappings: which of a table's columns a transform keeps, under which names and types."""

from collections.abc import Iterable
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from tidemill_common.validation import Document

MAX_COLUMNS = 20_000

Identifier = Annotated[str, Field(min_length=1, max_length=1000, pattern=r"^[^\x00]*$")]
Key = Annotated[
    tuple[Identifier, ...],
    BeforeValidator(lambda key: [key] if isinstance(key, str) else key or ()),
    Field(max_length=32),
]


class MappedColumn(Document):
    name: Identifier
    source: Identifier | None = Field(
        default=None, description="The column that it comes from. Absent: the one of the same name."
    )
    sql: str | None = Field(
        default=None, min_length=1, max_length=10_000, description="An expression over the source's columns."
    )
    type: str | None = Field(
        default=None, min_length=1, max_length=1000, description="A type to cast to, such as DECIMAL(12, 2)."
    )

    @model_validator(mode="before")
    @classmethod
    def _name_alone(cls, column: Any) -> Any:
        return {"name": column} if isinstance(column, str) else column

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if self.source and self.sql:
            raise ValueError("Give a column `source` or `sql`, not both.")
        return self

    @property
    def copies(self) -> str | None:
        """The source's column whose values it takes, unless it is computed."""
        return None if self.sql else self.source or self.name


class Mapping(Document):
    # A list, since JSONB does not keep the order of an object's keys.
    columns: tuple[MappedColumn, ...] = Field(min_length=1, max_length=MAX_COLUMNS)
    key: Key = Field(default=(), description="The columns, by their new names, that tell records apart.")

    @model_validator(mode="after")
    def _names_fit(self) -> Self:
        names = [column.name for column in self.columns]
        if (name := repeated(names)) is not None:
            raise ValueError(f"Two columns are named {name!r}, letter case aside. Rename one.")
        if missing := [name for name in self.key if name not in names]:
            raise ValueError(f"The key names {missing[0]!r}, which is not among the mapping's columns.")
        return self

    def dump(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_none=True)


def repeated(names: Iterable[str]) -> str | None:
    """The first name that SQL could not tell from an earlier one."""
    seen = set()
    for name in names:
        if folded(name) in seen:
            return name
        seen.add(folded(name))
    return None


def folded(name: str) -> bytes:
    """What DuckDB compares names by: it ignores the case of ASCII letters only."""
    return name.encode(errors="replace").lower()


def default_mapping(columns: Iterable[str], key: Iterable[str] = ()) -> Mapping:
    """Keeps every column as it is. Of names that differ only in case, the later ones get a suffix."""
    sources = list(columns)
    taken, seen = {folded(source) for source in sources}, set()
    names = {}
    for source in sources:
        name = source
        while folded(source) in seen and folded(name) in taken:
            name += "_1"
        seen.add(folded(source))
        taken.add(folded(name))
        names[source] = name
    return Mapping(
        columns=tuple(MappedColumn(name=name, source=source) for source, name in names.items()),
        key=tuple(names.get(part, part) for part in key),
    )
