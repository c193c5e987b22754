"""Users and their tokens."""

from sqlalchemy import LargeBinary, Table, Text, UniqueConstraint

from tidemill_common.database.schema.parts import flag, identity, link, required, stamp, tables

users = Table(
    "users",
    tables,
    identity(),
    required("name", Text),
    flag("admin"),
    required("role", Text, default="'editor'"),
    stamp(),
    UniqueConstraint("name"),
)

tokens = Table(
    "tokens",
    tables,
    identity(),
    link("user_id", "users"),
    required("name", Text),
    required("digest", LargeBinary),
    stamp(),
    UniqueConstraint("digest"),
)
