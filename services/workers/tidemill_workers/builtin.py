"""The engines and adapters that come with Tidemill, loaded like any other plugin."""

from tidemill_workers.chunk.engine import chunk
from tidemill_workers.cognition.transcribe.engine import transcribe
from tidemill_workers.cognition.translate.engine import translate
from tidemill_workers.ingest.adapters.folder import folder
from tidemill_workers.ingest.adapters.hdfs import hdfs
from tidemill_workers.ingest.adapters.push import push
from tidemill_workers.ingest.adapters.query.adapter import query
from tidemill_workers.ingest.adapters.rss import rss
from tidemill_workers.ingest.adapters.s3 import s3
from tidemill_workers.ingest.adapters.sftp import sftp
from tidemill_workers.ingest.adapters.sql.adapter import sql
from tidemill_workers.ingest.adapters.stream import stream
from tidemill_workers.ingest.adapters.url import url
from tidemill_workers.output_writer.engine import output_writer
from tidemill_workers.transform.engine import transform

__all__ = [
    "chunk",
    "folder",
    "hdfs",
    "output_writer",
    "push",
    "query",
    "rss",
    "s3",
    "sftp",
    "sql",
    "stream",
    "transcribe",
    "transform",
    "translate",
    "url",
]
