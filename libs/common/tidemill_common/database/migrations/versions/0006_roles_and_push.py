"""Users' roles, and the tokens and memory of push jobs."""

from alembic import op

revision = "0006"
down_revision = "0005"

STATEMENTS = """
ALTER TABLE users ADD role text NOT NULL DEFAULT 'editor';

CREATE TABLE push_tokens (
    job_id bigint PRIMARY KEY REFERENCES jobs (id), digest bytea NOT NULL UNIQUE,
    created_at timestamptz NOT NULL DEFAULT now());

CREATE TABLE pushed_names (
    job_id bigint, key bytea, mark bytea NOT NULL, item_id bigint NOT NULL, PRIMARY KEY (job_id, key));

CREATE TABLE push_receipts (
    job_id bigint, key bytea, mark bytea NOT NULL, item_ids bigint[] NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(), PRIMARY KEY (job_id, key))
"""


def upgrade() -> None:
    for statement in STATEMENTS.split(";"):
        op.execute(statement)
