"""A real Spark Connect server on loopback."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support.processes import free_port
from tests.support.waiting import wait_until

# In a folder of its own, so that the tests import the same light client as users do.
SPARK_HOME = Path(sys.prefix, "spark", "pyspark")


@contextmanager
def local_spark(folder, token):
    """Gives its address. Its own time zone is not UTC, and it is not in ANSI mode."""
    assert SPARK_HOME.is_dir(), f"There is no Spark in {SPARK_HOME}. scripts/test installs it."
    port = free_port()
    settings = {
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": port,
        "spark.connect.authenticate.token": token,
        "spark.driver.host": "127.0.0.1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Duser.timezone=Asia/Tokyo",
        "spark.local.dir": folder,
        "spark.sql.ansi.enabled": "false",
        "spark.sql.shuffle.partitions": 2,
        "spark.ui.enabled": "false",
    }
    command = ["bash", SPARK_HOME / "bin/spark-class", "org.apache.spark.deploy.SparkSubmit"]
    command += ["--master", "local[2]", "--class", "org.apache.spark.sql.connect.service.SparkConnectServer"]
    command += [part for name, value in settings.items() for part in ("--conf", f"{name}={value}")]
    environment = os.environ | {"SPARK_HOME": str(SPARK_HOME), "SPARK_LOCAL_IP": "127.0.0.1"}
    log = folder / "spark.log"
    with log.open("wb") as output:
        server = subprocess.Popen(
            [*command, "spark-internal"],
            cwd=folder,
            env=environment,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )

    def listening():
        assert server.poll() is None, log.read_text()[-3000:]
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_until(listening, 180)
        yield f"sc://127.0.0.1:{port}"
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()
