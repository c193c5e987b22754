"""Reads SQLAlchemy and JDBC URLs. A driver never sees the URL, only what is understood here."""

import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING
from urllib.parse import quote, urlencode

from tidemill_common.validation import nearest

if TYPE_CHECKING:
    from sqlalchemy import URL

_ALIASES = {"postgres": "postgresql", "mariadb": "mysql"}
_PORTS = {"postgresql": 5432, "mysql": 3306}
_FILE_DIALECTS = ("sqlite", "duckdb")
_HOST = re.compile(r"[\w.-]{1,253}|[0-9a-fA-F:.]+")
_PLAIN = re.compile(r"[\w .$/-]*")
_ORACLE = re.compile(r"oracle:thin:(?:([^/@]+)/(.*))?@(?://)?([\w.-]+(?::\d+)?)([:/])([\w.$-]+)")
_MALFORMED = (
    "Write a database URL, such as postgresql://db.example.org/shop or sqlite:////data/shop.db, "
    "with one host, and percent-encode any @ / ? or # in a password."
)

# Parameters are compared in lower case, without - and _.
_TLS_MODES = {
    "disable": ("disable", "disabled", "false", "0"),
    "prefer": ("prefer", "preferred", "allow"),
    "require": ("require", "required", "trust"),
    "verify-ca": ("verifyca",),
    "verify-full": ("verifyfull", "verifyidentity", "true", "1"),
}
# These tune a driver, or ask for what Tidemill does anyway.
_IGNORED = re.compile(
    "applicationname|(connect|login|socket)timeout|charset|character(encoding|setresults)|clientencoding"
    "|useunicode|(server|connection)timezone|zerodatetimebehavior|allowpublickeyretrieval|autoreconnect"
    "|tcpkeepalive|keepalives.*|readonly|preparethreshold|default(row)?fetchsize|usecursorfetch|pgbouncer"
    "|tinyint1isbit|uselegacydatetimecode|rewritebatched(statements|inserts)|channelbinding|stringtype"
)
_FOR_OTHER_DIALECTS = re.compile(
    "driver|encrypt|trustservercertificate|applicationintent|servicename|charset|tdsversion"
    "|catalog|schema|warehouse|role|protocol|secure|ssl|sslmode"
)


@dataclass(frozen=True)
class Tls:
    """`mode` has PostgreSQL's names. The others are paths."""

    mode: str = "prefer"
    authority: str | None = None
    certificate: str | None = None
    key: str | None = None


@dataclass(frozen=True)
class Target:
    """It has a `host`, or else the `path` of a file or a socket."""

    dialect: str
    scheme: str
    host: str | None = None
    port: int | None = None
    path: str | None = None
    database: str | None = None
    schema: str | None = None
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    tls: Tls = Tls()
    options: dict[str, str] = field(default_factory=dict)

    @property
    def is_file(self) -> bool:
        return not self.host and self.dialect not in _PORTS

    @property
    def place(self) -> str:
        """For messages."""
        return self.path or (f"{self.host}:{self.port}" if self.port else str(self.host))


def standard_form(url: str) -> str:
    """Rewrites the JDBC URLs that keep a password where it would not be found and hidden."""
    if url.startswith("jdbc:sqlserver://"):
        server, _, rest = url.removeprefix("jdbc:sqlserver://").partition(";")
        pairs = re.findall(r"([^=;]+)=(?:\{((?:[^}]|\}\})*)\}|([^;]*))", rest)
        given = {name.strip().lower(): braced.replace("}}", "}") or bare for name, braced, bare in pairs}
        database = given.pop("databasename", "") or given.pop("database", "")
        options = {name: {"true": "yes", "false": "no"}.get(value, value) for name, value in given.items()}
        options |= {name: given[name] for name in ("user", "password") if name in given}
        query = urlencode({"driver": "ODBC Driver 18 for SQL Server", **options})
        return f"mssql+pyodbc://{server}/{quote(database)}?{query}"
    if found := _ORACLE.fullmatch(url.removeprefix("jdbc:")):
        user, password, server, separator, name = found.groups()
        login = f"{quote(user, safe='')}:{quote(password, safe='')}@" if user else ""
        return f"oracle+oracledb://{login}{server}/{'?service_name=' if separator == '/' else ''}{name}"
    return url


def parse(text: str) -> Target:
    """Raises ValueError, which never repeats a value from the URL."""
    url = _split(text)
    dialect = _ALIASES.get(url.get_backend_name(), url.get_backend_name())
    if dialect in ("http", "https", "file"):
        raise ValueError(_MALFORMED)
    given = _Parameters(url)
    if dialect in _FILE_DIALECTS or not (url.host or dialect in _PORTS):
        return _file(dialect, url, given)
    username = given.take("user", "username") or url.username
    password = given.take("password") or url.password
    if dialect not in _PORTS:
        options = given.rest(_FOR_OTHER_DIALECTS)
        # Drivers paste these into connection strings, where ; or ( could name another server.
        if not all(_PLAIN.fullmatch(value) for value in (url.database or "", *options.values())):
            raise ValueError("Use only letters, digits and spaces in the database's name and the parameters.")
        if any("/" in value for value in options.values()):
            raise ValueError("A parameter cannot be a path. Name a driver as it is installed.")
        server = _host(url.host), url.port, None, url.database
        return Target(dialect, url.drivername, *server, None, username, password, options=options)
    host, path = url.host or given.take("host"), None
    port = _port(url.port or given.take("port") or _PORTS[dialect])
    if dialect == "mysql" and (path := given.take("unixsocket")):
        host = None
    elif dialect == "postgresql" and host and host.startswith("/"):
        path, host = f"{host.rstrip('/')}/.s.PGSQL.{port}", None
    else:
        host = _host(host)
    schema, tls = given.take("currentschema", "schema"), _tls(given)
    given.rest(_IGNORED)
    return Target(dialect, url.drivername, host, port, path, url.database, schema, username, password, tls)


def _split(text: str) -> "URL":
    from sqlalchemy import make_url
    from sqlalchemy.exc import ArgumentError

    if text.startswith("jdbc:"):
        text = re.sub(r"^(sqlite|duckdb):(?!///)(file:)?", r"\1:///", text.removeprefix("jdbc:"))
    # Else an @ in a parameter's value would be taken for the end of a password.
    if found := re.fullmatch(r"([^@?]*://[^@?/]*/[^@?]*\?\w+=)(.*)", text):
        text = found[1] + found[2].replace("@", "%40")
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        raise ValueError(_MALFORMED) from None
    if url.port is not None:
        _port(url.port)
    return url.set(drivername=url.drivername.lower())


def _file(dialect: str, url: "URL", given: "_Parameters") -> Target:
    path = (url.database or "").removeprefix("file:")
    if url.host or url.username or not path or path.startswith(":memory:"):
        raise ValueError(f"Name a host, or a file: {dialect}:////data/shop.db has four slashes before /data.")
    given.rest(re.compile("mode|uri|timeout|checksamethread"))
    return Target(dialect, url.drivername, path=path)


def _host(host: str | None) -> str:
    if not host or not _HOST.fullmatch(host):
        raise ValueError(_MALFORMED)
    return host.lower()


def _port(port: int | str) -> int:
    if not str(port).isdecimal() or not 0 < int(port) < 65536:
        raise ValueError("Use a port from 1 to 65535.")
    return int(port)


def _tls(given: "_Parameters") -> Tls:
    authority = given.take("sslrootcert", "sslca", "serversslcert")
    switches = [
        ("verify-full", given.switch("sslverifyidentity", "sslcheckhostname") or authority == "system"),
        ("verify-ca", given.switch("sslverifycert", "verifyservercertificate")),
        ("require", given.switch("requiressl")),
        ("disable", given.switch("ssldisabled")),
        ({True: "require", False: "disable"}.get(bool(used := given.switch("usessl")), ""), used is not None),
    ]
    mode = next((mode for mode, chosen in switches if chosen), "prefer")
    if spelled := given.take("sslmode", "ssl"):
        mode = next((mode for mode, names in _TLS_MODES.items() if _folded(spelled) in names), "")
        if not mode:
            raise ValueError(f"Choose sslmode from: {', '.join(_TLS_MODES)}.")
    if authority and mode in ("prefer", "require"):
        mode = "verify-ca"
    return Tls(
        mode, None if authority == "system" else authority, given.take("sslcert"), given.take("sslkey")
    )


def _folded(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "")


class _Parameters:
    def __init__(self, url: "URL") -> None:
        self._left = {name: values[-1] for name, values in url.normalized_query.items()}
        self._known: list[str] = []

    def take(self, *names: str) -> str | None:
        """The value of the first of these that is there."""
        self._known += names
        found = [self._left.pop(key) for name in names for key in list(self._left) if _folded(key) == name]
        return found[0] if found else None

    def switch(self, *names: str) -> bool | None:
        value = self.take(*names)
        return None if value is None else value.lower() in ("true", "yes", "on", "1")

    def rest(self, allowed: re.Pattern[str]) -> dict[str, str]:
        for name in self._left:
            if not allowed.fullmatch(_folded(name)):
                named = f"The parameter {name}" if re.fullmatch(r"[A-Za-z_-]{1,40}", name) else "A parameter"
                close = nearest(name, set(self._known) - {"host", "port", _folded(name)})
                hint = f"Did you mean {close!r}?" if close else "Remove it."
                raise ValueError(f"{named} is not allowed in this URL. {hint}")
        return self._left
