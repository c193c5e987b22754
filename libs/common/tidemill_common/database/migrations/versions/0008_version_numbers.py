"""A deleted version's number is not used again."""

from alembic import op

revision = "0008"
down_revision = "0007"

STATEMENTS = """
ALTER TABLE datasets ADD last_version integer;
UPDATE datasets SET last_version = v.number
    FROM (SELECT dataset_id, max(number) AS number FROM versions GROUP BY 1) v WHERE id = v.dataset_id
"""


def upgrade() -> None:
    for statement in STATEMENTS.split(";"):
        op.execute(statement)
