"""moto's S3 on loopback, and a client that fills it."""

from contextlib import contextmanager

import boto3
from botocore.config import Config
from moto.server import ThreadedMotoServer

KEYS = {"access_key_id": "AKIDTEST", "secret_access_key": "hunter2"}


@contextmanager
def s3_server():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    try:
        yield boto3.client(
            "s3",
            "us-east-1",
            endpoint_url="http://{}:{}".format(*server.get_host_and_port()),
            config=Config(proxies={}, defaults_mode="legacy"),
            **{f"aws_{name}": value for name, value in KEYS.items()},
        )
    finally:
        server.stop()
