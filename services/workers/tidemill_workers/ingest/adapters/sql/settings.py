"""What a job says about a database and the tables that it wants."""

import re
from dataclasses import replace
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, SecretStr, field_validator, model_validator

from tidemill_common.validation import Document, Fault, as_list
from tidemill_workers.ingest.adapters.sql.urls import Target, parse, standard_form

Name = Annotated[str, Field(min_length=1, max_length=500)]
Key = Annotated[list[Name], BeforeValidator(as_list), Field(min_length=1, max_length=32)]

_ONLY_COMMENTS = re.compile(r"(\s|--[^\n']*+)*+")
# A read-only transaction does not stop these, if the account has the right to call them.
_OUTSIDE_THE_DATABASE = re.compile(
    r"(?i)\b(load_file|pg_read_(binary_)?file|pg_stat_file|pg_ls_\w+|pg_file_\w+|lo_(im|ex)port|dblink\w*"
    r"|pg_(terminate|cancel)_backend|query_to_xml\w*|ts_stat|ts_rewrite)\b[\"`]?\s*(\(|/\*|--|#)"
)


class Choice(Document):
    name: Name = Field(description="A table or view, or a glob such as sales_*.")
    key: Key | None = None
    cursor: Name | None = None


def _as_choices(tables: object) -> object:
    listed = as_list(tables)
    if not isinstance(listed, list | tuple):
        return listed
    return [{"name": table} if isinstance(table, str) else table for table in listed]


class SqlSettings(Document):
    url: str = Field(max_length=8000, repr=False, description="A SQLAlchemy or JDBC URL.")
    username: str | None = Field(default=None, max_length=500, description="In place of the URL's.")
    password: SecretStr | None = Field(default=None, description="In place of the URL's.")
    schema_name: Name | None = Field(default=None, alias="schema", description="Where the tables are.")
    table: Name | None = Field(default=None, description="One table or view.")
    tables: Annotated[list[Choice] | None, BeforeValidator(_as_choices)] = Field(
        default=None, min_length=1, max_length=5000, description="Names or globs."
    )
    query: str | None = Field(default=None, max_length=200_000, description="One SELECT statement.")
    key: Key | None = Field(default=None, description="What tells rows apart. Default: the primary key.")
    cursor: Name | None = Field(default=None, description="A column that changes whenever its row does.")

    @field_validator("url")
    @classmethod
    def _understood(cls, url: str) -> str:
        url = standard_form(url.strip())
        parse(url)
        return url

    @field_validator("query")
    @classmethod
    def _one_statement(cls, query: str | None) -> str | None:
        if query is None:
            return None
        statement, semicolon, rest = query.rpartition(";")
        query = (statement if semicolon and _ONLY_COMMENTS.fullmatch(rest) else query).strip()
        if not query:
            raise ValueError("Write a SELECT statement.")
        if found := _OUTSIDE_THE_DATABASE.search(query):
            raise ValueError(f"A query may only read tables, so it cannot call {found[1][:60]}.")
        return query

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        given = [name for name in ("table", "tables", "query") if getattr(self, name)]
        if len(given) > 1:
            raise Fault(f"Give only one of {' and '.join(given)}.", given[-1])
        if self.query and self.cursor and not self.key:
            raise Fault("A cursor needs a key, to merge changed rows by. Add 'key'.", "cursor")
        return self

    def target(self) -> Target:
        target = parse(self.url)
        password = target.password if self.password is None else self.password.get_secret_value()
        return replace(target, username=self.username or target.username, password=password)

    def missing_credential(self) -> str | None:
        """Why a credential is needed, if one is."""
        if (host := self.credential_host()) and not self.target().username:
            return f"The database at {host} needs a user name, and the URL has none."
        return None

    def credential_host(self) -> str | None:
        """Who would be sent a credential: a host, or a socket's path."""
        target = self.target()
        return None if target.is_file else target.host or target.path
