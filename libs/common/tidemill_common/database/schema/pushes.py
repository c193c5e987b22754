"""The tokens of push jobs, and what tells a new push from a repeated one."""

from sqlalchemy import BigInteger, Column, ForeignKey, LargeBinary, Table, UniqueConstraint
from sqlalchemy.dialects.postgresql import ARRAY

from tidemill_common.database.schema.parts import required, stamp, tables

push_tokens = Table(
    "push_tokens",
    tables,
    Column("job_id", BigInteger, ForeignKey("jobs.id"), primary_key=True),
    required("digest", LargeBinary),
    stamp(),
    UniqueConstraint("digest"),
)

# What was last pushed under each name. `key` is a hash of the name, and `mark` one of the content.
pushed_names = Table(
    "pushed_names",
    tables,
    Column("job_id", BigInteger, primary_key=True),
    Column("key", LargeBinary, primary_key=True),
    required("mark", LargeBinary),
    required("item_id", BigInteger),
)

# The same for each request that had an idempotency key.
push_receipts = Table(
    "push_receipts",
    tables,
    Column("job_id", BigInteger, primary_key=True),
    Column("key", LargeBinary, primary_key=True),
    required("mark", LargeBinary),
    required("item_ids", ARRAY(BigInteger)),
    stamp(),
)
