"""Clowder extractors, and what they do."""

from sqlalchemy import (
    BigInteger,
    Column,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    UniqueConstraint,
    text,
)
from sqlalchemy.dialects.postgresql import ARRAY, JSON, JSONB

from tidemill_common.database.schema.parts import (
    chain,
    count,
    flag,
    identity,
    required,
    sparse_index,
    stamp,
    tables,
)

extractors = Table(
    "extractors",
    tables,
    Column("name", Text, primary_key=True),
    required("queue", Text),
    required("info", JSON),
    count("instances"),
    # The admin who enabled it, and so owns the jobs that its `process` declaration has become.
    Column("enabled_by", BigInteger, ForeignKey("users.id")),
    required("job_ids", ARRAY(BigInteger), default="'{}'::bigint[]"),
    Column("followed", JSONB),
    required("folder", Text, default="'/'"),
    required("parameters", Text, default="'text'"),
    stamp(),
    stamp("seen_at"),
)

# One attempt at a task by an extractor, and what its key opens.
extractions = Table(
    "extractions",
    tables,
    identity(),
    # Null once the attempt is over.
    Column("key_digest", LargeBinary),
    required("task_id", BigInteger),
    required("attempt", Integer),
    required("run_id", BigInteger),
    required("item_id", BigInteger),
    required("node", Text),
    required("extractor", Text),
    chain(),
    required("dataset_id", BigInteger),
    flag("is_group"),
    # Both by id, as they were when the run began.
    Column("datasets", JSONB),
    Column("files", JSONB),
    flag("used"),
    UniqueConstraint("key_digest"),
    Index("extractions_of_item", "item_id", "node"),
)

# What an attempt has made, so that the next one can take it over or take it back.
extraction_writes = Table(
    "extraction_writes",
    tables,
    Column("extraction_id", BigInteger, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("made_id", BigInteger, primary_key=True),
    required("fingerprint", LargeBinary),
    Index("extraction_writes_alike", "fingerprint"),
)

run_messages = Table(
    "run_messages",
    tables,
    identity(),
    required("run_id", BigInteger),
    required("task_id", BigInteger),
    required("attempt", Integer),
    required("engine", Text),
    required("kind", Text),
    required("text", Text),
    stamp(),
    Index("run_messages_of_run", "run_id", "id"),
)

# On one of a file, a dataset and a folder, or on nothing until its extractor says where it belongs.
previews = Table(
    "previews",
    tables,
    identity(),
    Column("file_id", BigInteger, ForeignKey("files.id", ondelete="CASCADE")),
    Column("dataset_id", BigInteger, ForeignKey("datasets.id", ondelete="CASCADE")),
    Column("folder_id", BigInteger),
    required("owner_id", BigInteger),
    required("extraction_id", BigInteger),
    required("kind", Text),
    required("details", JSONB, default="'{}'::jsonb"),
    # Null until its bytes have come.
    Column("name", Text),
    Column("media_type", Text),
    Column("size", BigInteger),
    Column("digest", Text),
    stamp(),
    sparse_index("previews_of_file", "file_id", "id"),
    sparse_index("previews_of_dataset", "dataset_id", "id"),
    sparse_index("previews_of_folder", "folder_id", "id"),
    Index("previews_of_extraction", "extraction_id"),
    Index("previews_of_blob", "digest"),
)

# Where the API last said that it listens. One row at most.
api_address = Table(
    "api_address",
    tables,
    Column("id", Integer, primary_key=True, autoincrement=False, server_default=text("1")),
    required("url", Text),
)
