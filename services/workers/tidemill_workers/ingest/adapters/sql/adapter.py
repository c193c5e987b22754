"""The `sql` adapter: a database's tables, or the result of a query."""

from contextlib import AbstractContextManager

from tidemill import Reach, SourceContext, adapter
from tidemill.tables import TableSession
from tidemill_workers.ingest.adapters.sql.settings import SqlSettings


class SqlSource:
    def __init__(self, settings: SqlSettings, context: SourceContext) -> None:
        self._settings = settings
        self._context = context

    def reach(self) -> Reach:
        target = self._settings.target()
        paths = (target.path, target.tls.authority, target.tls.certificate, target.tls.key)
        return Reach(paths=tuple(filter(None, paths)), hosts=(target.host,) if target.host else ())

    def session(self) -> AbstractContextManager[TableSession]:
        match self._settings.target().dialect:
            case "postgresql":
                from tidemill_workers.ingest.adapters.sql.postgres import PostgresSession

                return PostgresSession(self._settings, self._context).opened()
            case "mysql":
                from tidemill_workers.ingest.adapters.sql.mysql import MysqlSession

                return MysqlSession(self._settings, self._context).opened()
            case "sqlite":
                from tidemill_workers.ingest.adapters.sql.sqlite import SqliteSession

                return SqliteSession(self._settings, self._context).opened()
        from tidemill_workers.ingest.adapters.sql.other import OtherSession

        return OtherSession(self._settings, self._context).opened()


sql = adapter("sql", settings=SqlSettings)(SqlSource)
