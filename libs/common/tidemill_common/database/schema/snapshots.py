"""Datasets' versions, and how their columns are mapped."""

from sqlalchemy import BigInteger, Column, ForeignKey, Index, Integer, LargeBinary, Table, UniqueConstraint
from sqlalchemy.dialects.postgresql import JSON

from tidemill_common.database.schema.parts import flag, identity, required, sparse_index, stamp, tables

# A snapshot, whose rows are in a Parquet file of the dataset, or a data version, which names several.
versions = Table(
    "versions",
    tables,
    identity(),
    required("dataset_id", BigInteger, ForeignKey("datasets.id", ondelete="CASCADE")),
    required("number", Integer),
    Column("file_id", BigInteger, ForeignKey("files.id", ondelete="CASCADE")),
    # Of a data version: each table's `name`, `dataset_id`, `version_id` and `rows`.
    Column("tables", JSON),
    required("rows", BigInteger),
    required("columns", JSON),
    required("key", JSON),
    # Since the version before: counts of rows `added`, `removed` and `changed`, and `columns` or `tables`.
    required("changes", JSON),
    # A hash of where it was read from. Only a refresh from the same place may build on it.
    Column("mark", LargeBinary),
    required("job_id", BigInteger),
    required("run_id", BigInteger),
    Column("item_id", BigInteger),
    # Against its job's limit. A data version counts once, and what a transform makes does not.
    flag("counted"),
    stamp(),
    UniqueConstraint("dataset_id", "number"),
    sparse_index("versions_of_file", "file_id"),
    Index("versions_of_job", "job_id", "counted"),
)

mappings = Table(
    "mappings",
    tables,
    Column("dataset_id", BigInteger, ForeignKey("datasets.id", ondelete="CASCADE"), primary_key=True),
    required("mapping", JSON),
    stamp("updated_at"),
)
