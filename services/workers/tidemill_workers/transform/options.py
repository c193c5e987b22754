"""What a transform does: column mappings, then rules. Its SQL is checked here, before any table is read."""

from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from tidemill_common.tables.mappings import Identifier, Key, Mapping, repeated
from tidemill_common.validation import Document
from tidemill_workers.tables.statements import MAX_SQL, check_expression, tables_read, type_named

MAX_RULES = 1000


class Rule(Document):
    name: str = Field(min_length=1, max_length=200)
    table: Identifier = Field(description="The table that it makes or replaces.")
    sql: str = Field(min_length=1, max_length=MAX_SQL, description="One SELECT statement.")
    key: Key = Field(default=(), description="The columns that tell the result's records apart.")
    follows: Identifier | None = Field(
        default=None, description="For debugging: whose records these are. Absent: the replaced table's."
    )

    @field_validator("sql")
    @classmethod
    def _one_select(cls, sql: str) -> str:
        tables_read(sql)
        return sql


class TransformOptions(Document):
    mappings: dict[Identifier, Mapping] = Field(
        default={}, description="By table. A table without one keeps its columns."
    )
    rules: tuple[Rule, ...] = Field(default=(), max_length=MAX_RULES, description="Run in order.")
    debug: Literal["none", "records", "rules"] = Field(
        default="none", description="records: each record after each stage. rules: also what each rule did."
    )
    trace: Literal["source", "mapping"] | None = Field(
        default=None, description="Adds to each debugged record its file and line, or its mapping."
    )

    @field_validator("mappings")
    @classmethod
    def _valid_sql(cls, mappings: dict[str, Mapping]) -> dict[str, Mapping]:
        for table, mapping in mappings.items():
            for column in mapping.columns:
                try:
                    if column.sql:
                        check_expression(column.sql)
                    if column.type:
                        type_named(column.type)
                except ValueError as error:
                    raise ValueError(f"Column {column.name!r} of {table}: {error}") from None
        return mappings

    @field_validator("rules")
    @classmethod
    def _distinct_names(cls, rules: tuple[Rule, ...]) -> tuple[Rule, ...]:
        if name := repeated(rule.name for rule in rules):
            raise ValueError(f"Two rules are named {name!r}. Rename one.")
        return rules

    @model_validator(mode="after")
    def _trace_needs_debug(self) -> Self:
        if self.trace and self.debug == "none":
            raise ValueError("`trace` adds to the debug output. Set `debug` to records or rules.")
        return self
