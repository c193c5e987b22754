"""Where the `sql` adapter may connect, as whom, and what it says when it cannot."""

import socket
import traceback
from contextlib import closing
from dataclasses import replace
from decimal import Decimal
from ipaddress import ip_network
from pathlib import Path
from urllib.parse import quote

import pyarrow as pa
import pytest
from sqlalchemy.dialects import registry

from tests.support.databases import CERTIFIED_HOST, PASSWORD, USER, read, session_on
from tidemill import SetupError, TidemillError
from tidemill.tables import Range
from tidemill_common.access.guard import Guard
from tidemill_workers.ingest.adapters.sql import network
from tidemill_workers.ingest.adapters.sql.adapter import sql

pytest_plugins = ["tests.support.databases"]

ONE = {"query": "SELECT 1 AS one"}
LOGIN = {"username": USER, "password": PASSWORD}


@pytest.fixture(params=["postgresql", "mariadb"])
def server(request):
    return request.getfixturevalue(request.param)


def count_with(guard, url, **settings):
    with sql.open(sql.settings.model_validate({"url": url} | ONE | settings), guard).session() as session:
        return session.count(session.tables()[0])


def test_a_jdbc_url_carries_its_login_and_a_credential_replaces_it(server):
    jdbc = f"jdbc:{server.url_with()}?user={USER}&password="
    assert read(server, url=jdbc + quote(PASSWORD, safe="/:@") + "&useSSL=false", **ONE).num_rows == 1
    assert read(server, url=jdbc + "old", **ONE, **LOGIN).num_rows == 1


def test_a_refused_login_says_why_and_keeps_the_password(server):
    secret = "hunter" + "2x"
    with pytest.raises(SetupError, match="refused the login") as refusal:
        read(server, url=server.url_with(f"{USER}:{secret}@"))
    assert secret not in "".join(traceback.format_exception(refusal.value))
    with pytest.raises(SetupError, match=r"refused the login.*absent"):
        read(replace(server, name="absent"))
    with pytest.raises(SetupError, match="needs a user name"):
        read(server, url=server.url_with())


@pytest.mark.parametrize("scheme", ["postgresql", "mysql"])
def test_a_closed_or_silent_port_may_pass(scheme, monkeypatch):
    monkeypatch.setattr(network, "CONNECT_SECONDS", 0.2)
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        url = f"{scheme}://ann:pw@127.0.0.1:{port.getsockname()[1]}/shop"
        for cause in ("Connection refused", "it did not answer in time"):
            with pytest.raises(
                TidemillError, match=rf"Cannot reach the database at 127.0.0.1:\d+: {cause}"
            ) as failure:
                count_with(Guard([ip_network("127.0.0.1")], []), url)
            assert not isinstance(failure.value, SetupError)
            port.listen()


def test_a_connection_lost_in_mid_table_fails_the_read(server):
    server.execute(
        "CREATE TABLE n (n integer)", f"INSERT INTO n VALUES {','.join(f'({n})' for n in range(999))}"
    )
    with session_on(server, query="SELECT repeat('x', 500) AS x FROM n a, n b") as session:
        reader = session.read(session.tables()[0])
        reader.read_next_batch()
        if server.kind == "postgresql":
            others = "datname = current_database() AND application_name = 'tidemill'"
            server.execute(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {others}")
        else:
            others = "db = database() AND info LIKE 'SELECT `x`%'"
            ((victim,),) = server.execute(f"SELECT id FROM information_schema.processlist WHERE {others}")
            server.execute(f"KILL {victim}")
        with pytest.raises(TidemillError) as failure:
            reader.read_all()
        assert not isinstance(failure.value, SetupError)


def test_the_guard_refuses_a_private_server_however_it_is_named(server):
    in_parameters = f"{server.kind}:///{server.name}?host=127.0.0.1&port={server.port}"
    for url in (server.url_with(), in_parameters, server.url_with().replace(server.kind, "oracle", 1)):
        with pytest.raises(SetupError, match="TIDEMILL_ALLOW_NETWORKS"):
            count_with(Guard([], []), url, **LOGIN)


def test_tls_verifies_the_name_while_the_checked_address_is_used(server):
    def verified(host, mode, authority=f"&sslrootcert={server.certificate}"):
        guard = Guard([], [server.certificate])
        guard.address_of = lambda _: "127.0.0.1"
        return count_with(guard, f"{server.url_with(host=host)}?sslmode={mode}{authority}", **LOGIN)

    assert verified(CERTIFIED_HOST, "verify-full") == 1
    assert verified("127.0.0.1", "verify-ca") == 1
    assert verified("127.0.0.1", "require", "") == 1
    with pytest.raises(SetupError, match=r"not trusted.*mismatch"):
        verified("127.0.0.1", "verify-full")
    with pytest.raises(SetupError, match=r"not trusted.*self.signed"):
        verified(CERTIFIED_HOST, "verify-full", "")


def test_tls_is_preferred_and_a_server_without_it_is_refused_only_on_request(postgresql):
    encrypted = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
    assert read(postgresql, query=encrypted)["ssl"].to_pylist() == [True]
    postgresql.execute("ALTER SYSTEM SET ssl = off", "SELECT pg_reload_conf()")
    try:
        while postgresql.execute(encrypted) == [(True,)]:
            pass
        assert read(postgresql, query=encrypted)["ssl"].to_pylist() == [False]
        with pytest.raises(SetupError, match="does not offer TLS"):
            read(postgresql, url=f"{postgresql.url}?sslmode=require")
    finally:
        postgresql.execute("ALTER SYSTEM SET ssl = on", "SELECT pg_reload_conf()")
        while postgresql.execute(encrypted) == [(False,)]:
            pass


def test_files_and_sockets_must_be_in_the_allowed_paths(sqlite, tmp_path):
    allowed = tmp_path / "allowed"
    allowed.mkdir()
    (allowed / "link.db").symlink_to(sqlite.name)
    for url in (
        sqlite.url,
        f"jdbc:sqlite:{allowed}/link.db",
        f"sqlite:///file:{allowed}/../inbox/source.db?uri=true",
        f"postgresql://ann@/shop?host={tmp_path}",
        f"mysql://ann@/shop?unix_socket={tmp_path}/socket",
    ):
        with pytest.raises(SetupError, match="TIDEMILL_ALLOW_PATHS"):
            count_with(Guard([], [allowed]), url)


def test_certificates_must_be_in_the_allowed_paths(server):
    for parameter in ("sslrootcert", "sslcert"):
        with pytest.raises(SetupError, match="TIDEMILL_ALLOW_PATHS"):
            count_with(Guard([ip_network("127.0.0.1")], []), f"{server.url}?{parameter}={server.certificate}")


def test_an_allowed_socket_is_used(database_url):
    folder = database_url.partition("host=")[2].partition("&")[0]
    assert count_with(Guard([], [folder]), database_url) == 1


def test_a_missing_or_foreign_sqlite_file_is_named_and_never_made(sqlite):
    other = Path(sqlite.name).with_name("other #1.db")
    with pytest.raises(SetupError, match="There is no file"):
        read(replace(sqlite, name=str(other)))
    assert not other.exists()
    other.write_text("id,name\n" * 100)
    with pytest.raises(SetupError, match=r"other #1\.db: file is not a database"):
        read(replace(sqlite, name=str(other)))


def test_the_workers_own_logins_are_not_lent(server, tmp_path, monkeypatch):
    (tmp_path / ".pgpass").touch(0o600)
    (tmp_path / ".pgpass").write_text("*:*:*:*:" + PASSWORD.replace(":", "\\:"), encoding="utf-8")
    (tmp_path / ".my.cnf").write_text(f"[client]\npassword={PASSWORD}", encoding="utf-8")
    lent = {
        "HOME": tmp_path,
        "PGPASSFILE": tmp_path / ".pgpass",
        "PGPASSWORD": PASSWORD,
        "MYSQL_PWD": PASSWORD,
    }
    lent |= {"PGSSLMODE": "verify-full", "PGSERVICE": "mine", "PGOPTIONS": "--wrong", "PGDATABASE": "mine"}
    with monkeypatch.context() as worker:
        for name, value in lent.items():
            worker.setenv(name, str(value))
        assert read(server, **ONE).num_rows == 1
        with pytest.raises(SetupError, match="refused the login"):
            read(server, url=server.url_with(f"{USER}@"), **ONE)


def test_the_database_itself_stops_a_function_that_writes(server):
    body = {
        "postgresql": "LANGUAGE sql AS 'INSERT INTO t VALUES (1) RETURNING 1'",
        "mysql": "BEGIN INSERT INTO t VALUES (1); RETURN 1; END",
    }
    server.execute(
        "CREATE TABLE t (n integer)", f"CREATE FUNCTION writes() RETURNS integer {body[server.kind]}"
    )
    with pytest.raises(SetupError, match=r"(?i)read.only transaction"):
        read(server, query="SELECT writes() AS n")
    assert server.execute("SELECT count(*) FROM t") == [(0,)]


def test_a_query_cannot_make_its_transaction_writable(postgresql):
    with pytest.raises(SetupError, match="read-write mode"):
        read(postgresql, query="SELECT set_config('transaction_read_only', 'off', false)")


def test_other_schemas_are_named_with_a_dot_or_chosen_and_partitions_are_not_doubled(postgresql):
    postgresql.execute(
        "CREATE SCHEMA sales",
        "CREATE TABLE sales.orders (id integer) PARTITION BY RANGE (id)",
        "CREATE TABLE sales.early PARTITION OF sales.orders DEFAULT",
        "CREATE TABLE orders (other integer)",
    )
    for settings, expected in [
        ({}, {"orders": "other", "sales.orders": "id"}),
        ({"schema": "sales"}, {"orders": "id"}),
        ({"tables": ["public.orders", "sales.early"]}, {"public.orders": "other", "sales.early": "id"}),
        ({"schema": "sales", "query": "SELECT * FROM orders"}, {"query": "id"}),
    ]:
        with session_on(postgresql, **settings) as session:
            assert {table.name: table.columns[0].name for table in session.tables()} == expected


def test_a_missing_driver_is_named_with_its_install_command(postgresql):
    for scheme, package in (("mssql+pymssql", "pymssql"), ("exasol", "sqlalchemy-exasol")):
        with pytest.raises(SetupError, match=f"pip install {package}"):
            read(postgresql, url=postgresql.url.replace("postgresql", scheme))


def test_any_installed_dialect_is_read(postgresql):
    registry.register("plugged", "sqlalchemy.dialects.postgresql.psycopg", "dialect")
    url = postgresql.url.replace("postgresql", "plugged")
    postgresql.execute(
        'CREATE TABLE "a :b %" (n integer, tag text, price numeric, at timestamptz, doc jsonb, PRIMARY KEY (n, tag))',
        "INSERT INTO \"a :b %\" SELECT n, '0' || n, n * 1.25, now(), '[1]' FROM generate_series(1, 1500) n",
    )
    with session_on(postgresql, url=url) as session:
        (table,) = session.tables()
        whole = session.read(table).read_all()
        assert whole.schema.types == [
            pa.int64(),
            pa.string(),
            pa.decimal128(38, 2),
            pa.timestamp("us", "UTC"),
            pa.string(),
        ]
        assert (session.count(table), whole["price"][0].as_py()) == (1500, Decimal("1.25"))
        assert session.read_rows(table, whole.select(table.key)[:600]).sort_by("n") == whole[:600]
        with closing(session.read(table, within=[Range("n", 2, 4)])) as reader:
            assert reader.read_all() == whole[1:3]
    assert read(postgresql, url=url, query="SELECT ':x %'::text AS x").to_pylist() == [{"x": ":x %"}]
    for settings, message in [
        ({"query": "SELECT 1) q COMMIT SELECT * FROM (SELECT 1"}, "cannot hold 'COMMIT'"),
        ({"password": "wrong"}, "password authentication failed"),
        ({"query": 'SELECT n FROM "a :b %" FOR SHARE'}, "read-only transaction"),
        ({"password": ""}, "Give a password"),
    ]:
        with pytest.raises(TidemillError, match=message):
            read(postgresql, url=url, **settings)
