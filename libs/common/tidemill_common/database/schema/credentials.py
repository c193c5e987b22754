"""What sources sign in with."""

from sqlalchemy import Column, LargeBinary, Table, Text, UniqueConstraint
from sqlalchemy.dialects.postgresql import ARRAY

from tidemill_common.database.schema.parts import identity, link, required, stamp, tables

credentials = Table(
    "credentials",
    tables,
    identity(),
    required("name", Text),
    link("owner_id", "users"),
    # Null until it is first used.
    Column("host", Text),
    required("value_names", ARRAY(Text)),
    required("secret", LargeBinary),
    stamp(),
    stamp("updated_at"),
    UniqueConstraint("name"),
)
