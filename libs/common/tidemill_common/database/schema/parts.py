"""What the tables are made of."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    DateTime,
    ForeignKey,
    Identity,
    Index,
    Integer,
    MetaData,
    text,
)
from sqlalchemy.dialects.postgresql import ARRAY

tables = MetaData(
    naming_convention={
        "pk": "%(table_name)s_pkey",
        "uq": "%(table_name)s_%(column_0_N_name)s_key",
        "fk": "%(table_name)s_%(column_0_name)s_fkey",
    }
)
Instant = DateTime(timezone=True)


def identity() -> Column[int]:
    return Column("id", BigInteger, Identity(), primary_key=True)


def required(name: str, *kind: Any, default: str | None = None) -> Column[Any]:
    return Column(name, *kind, nullable=False, server_default=text(default) if default else None)


def link(name: str, table: str) -> Column[Any]:
    return required(name, BigInteger, ForeignKey(f"{table}.id"))


def stamp(name: str = "created_at") -> Column[Any]:
    return required(name, Instant, default="now()")


def count(name: str) -> Column[Any]:
    return required(name, Integer, default="0")


def flag(name: str) -> Column[Any]:
    return required(name, Boolean, default="false")


def sparse_index(name: str, column: str, *more: str) -> Index:
    return Index(name, column, *more, postgresql_where=text(f"{column} IS NOT NULL"))


def chain() -> Column[Any]:
    """The jobs whose rules led to this row. One that meets itself here would trigger itself for ever."""
    return Column("chain", ARRAY(BigInteger))
