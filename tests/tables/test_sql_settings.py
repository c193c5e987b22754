"""What the `sql` adapter accepts when a job is saved."""

import pytest

from tidemill import Reach
from tidemill_common.access.guard import Guard
from tidemill_common.access.redaction import hide_secrets
from tidemill_common.errors import Invalid
from tidemill_common.validation import dump, validate
from tidemill_workers.ingest.adapters.sql.adapter import sql

URL = "postgresql://ann@db.example.org/shop"


def checked(url=URL, **settings):
    return validate(sql.settings, {"url": url} | settings)


@pytest.mark.parametrize(
    ("url", "dialect", "port", "mode"),
    [
        ("postgres://ann:s3%40cret@DB.example.org/shop", "postgresql", 5432, "prefer"),
        (
            "postgresql+psycopg2://ann:s3%40cret@db.example.org:6432/shop?sslmode=require",
            "postgresql",
            6432,
            "require",
        ),
        (
            "jdbc:postgresql://db.example.org:1/shop?user=ann&password=s3@cret&ssl=true",
            "postgresql",
            1,
            "verify-full",
        ),
        (
            "jdbc:mysql://db.example.org/shop?user=ann&password=s3@cret&sslMode=VERIFY_CA",
            "mysql",
            3306,
            "verify-ca",
        ),
        (
            "jdbc:mariadb://ann:s3%40cret@db.example.org/shop?useSSL=true&serverTimezone=UTC",
            "mysql",
            3306,
            "require",
        ),
        (
            "jdbc:sqlserver://db.example.org:1433;databaseName=shop;user=ann;password={s3@cret}",
            "mssql",
            1433,
            "prefer",
        ),
        ("jdbc:oracle:thin:ann/s3@cret@db.example.org:1521:shop", "oracle", 1521, "prefer"),
    ],
)
def test_urls_are_understood_and_their_passwords_can_be_hidden(url, dialect, port, mode):
    settings = checked(url)
    target = settings.target()
    assert (target.dialect, target.port, target.tls.mode) == (dialect, port, mode)
    assert (target.username, target.password, target.database) == ("ann", "s3@cret", "shop")
    assert (settings.credential_host(), settings.missing_credential()) == ("db.example.org", None)
    assert "cret" not in f"{settings!r} {target!r} {hide_secrets(settings.model_dump(mode='json'))}"


@pytest.mark.parametrize(
    "url",
    [
        *(
            f"{URL}?{name}=s3cret"
            for name in ("host", "hostaddr", "service", "passfile", "options", "sslmode")
        ),
        *(
            f"mysql://ann@db/shop?{name}=s3cret"
            for name in ("read_default_file", "local_infile", "init_command")
        ),
        "mssql+pyodbc:///?odbc_connect=s3cret",
        "mssql+pyodbc://ann@db/shop?Server=s3cret",
        "mssql+pyodbc://ann@db/shop?driver=/tmp/s3cret.so",
        "mssql+pyodbc://ann@db/shop;Server=s3cret",
        "postgresql://ann@one,s3cret/shop",
        "postgresql://ann:x@s3cret@db/shop",
        "postgresql://ann:s3cret/shop",
        "postgresql://ann:s3cret@db:99999/shop",
        "postgresql:///shop",
        "sqlite://",
        "sqlite:///:memory:",
        "sqlite:////data/shop.db?vfs=s3cret",
        "https://example.org/s3cret",
        "host=db password=s3cret",
    ],
)
def test_a_url_that_could_lead_elsewhere_is_refused_without_repeating_it(url):
    with pytest.raises(Invalid, match="url") as refusal:
        checked(url)
    assert "s3cret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"table": "a", "query": "SELECT 1"}, "only one of table and query"),
        ({"query": "SELECT 1", "cursor": "at"}, "cursor needs a key"),
        ({"query": " ; "}, "Write a SELECT"),
        ({"query": "SELECT LOAD_FILE ('x')"}, "cannot call LOAD_FILE"),
        ({"query": "SELECT pg_catalog.\"pg_read_file\"/**/('x')"}, "cannot call pg_read_file"),
        ({"tables": [{"name": "a", "cursr": "at"}]}, "Did you mean 'cursor'"),
        ({"url": f"{URL}?sslmod=require"}, "Did you mean 'sslmode'"),
    ],
)
def test_mistakes_are_refused_when_saving(settings, message):
    with pytest.raises(Invalid, match=message):
        checked(**settings)


def test_settings_are_stored_and_read_back_whole():
    settings = checked(password="s3cret", schema="sales", tables=["a*", {"name": "b", "key": "id"}])
    assert validate(sql.settings, dump(settings)) == settings


def test_only_a_server_without_a_user_needs_a_credential():
    assert "db needs a user name" in checked("mysql://db/shop").missing_credential()
    assert checked("mysql://db/shop", username="ann").missing_credential() is None
    file = checked("sqlite:////data/shop.db")
    assert (file.missing_credential(), file.credential_host()) == (None, None)


def test_the_reach_names_every_host_and_file():
    for url, reach in [
        (
            f"{URL}?sslrootcert=/a&sslcert=/b&sslkey=/c",
            Reach(paths=("/a", "/b", "/c"), hosts=("db.example.org",)),
        ),
        ("postgresql://ann@/shop?host=/run/pg", Reach(paths=("/run/pg/.s.PGSQL.5432",))),
        ("jdbc:sqlite:/data/shop.db", Reach(paths=("/data/shop.db",))),
    ]:
        assert sql.open(checked(url), Guard([], [])).reach() == reach
