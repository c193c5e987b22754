"""Scans, and what they found. When a stored source is deleted, the trigger `forget_scans` removes its own."""

from sqlalchemy import (
    BigInteger,
    Column,
    ForeignKey,
    Identity,
    Index,
    LargeBinary,
    Table,
    Text,
    UniqueConstraint,
)
from sqlalchemy.dialects.postgresql import JSON

from tidemill_common.database.schema.parts import Instant, count, identity, link, required, tables

# One for each source that is scanned. Its row is the lock on its scans and entries.
scan_histories = Table(
    "scan_histories",
    tables,
    identity(),
    required("owner_id", BigInteger),
    Column("source_id", BigInteger, ForeignKey("sources.id", ondelete="CASCADE"), unique=True),
    # For a source that is not stored: its job, and the name that a job file gives it, or else empty.
    Column("job_id", BigInteger),
    Column("name", Text),
    UniqueConstraint("job_id", "name"),
)

scans = Table(
    "scans",
    tables,
    identity(),
    required("history_id", BigInteger, ForeignKey("scan_histories.id", ondelete="CASCADE")),
    required("job_id", BigInteger),
    required("run_id", BigInteger),
    # `tables` or `files`.
    required("kind", Text),
    # When it began to read.
    required("scanned_at", Instant),
    count("entries"),
    required("rows", BigInteger, default="0"),
    required("bytes", BigInteger, default="0"),
    count("appeared"),
    count("vanished"),
    count("changed"),
    count("flagged"),
    UniqueConstraint("run_id", "history_id"),
    Index("scans_of_history", "history_id", "id"),
    Index("scans_of_job", "job_id", "id"),
)

# The present catalog. A scan writes only the rows that differ.
scan_entries = Table(
    "scan_entries",
    tables,
    Column("history_id", BigInteger, primary_key=True),
    Column("id", BigInteger, Identity(), primary_key=True),
    # A hash of its identity in the source.
    required("key", LargeBinary),
    required("name", Text),
    required("facts", JSON),
    # The last in which it appeared or changed.
    required("scan_id", BigInteger),
    # Of a table: its latest row counts, each as [the first scan that found it, the count].
    Column("counts", JSON),
)

scan_changes = Table(
    "scan_changes",
    tables,
    Column("scan_id", BigInteger, primary_key=True),
    Column("id", BigInteger, Identity(), primary_key=True),
    required("name", Text),
    required("change", Text),
    required("details", JSON),
    # Why its row count is odd.
    Column("flag", Text),
)

# The job that "scan now" made for a source.
scan_jobs = Table(
    "scan_jobs",
    tables,
    Column("source_id", BigInteger, ForeignKey("sources.id", ondelete="CASCADE"), primary_key=True),
    link("job_id", "jobs"),
)
