"""Real S3, Redis and nginx servers, on loopback, and a wire to them that can be cut."""

import contextlib
import math
import os
import re
import secrets
import socket
import subprocess
import threading
import time
from pathlib import Path

import pytest

from support import until
from support.programs import program
from teleflop.cli import valkey
from teleflop.processes import spawn

BUCKET = "teleflop"


def free_ports(count):
    """Below the range that outgoing connections draw on, so they stay free across a restart."""
    ports = set()
    while len(ports) < count:
        port = 10000 + secrets.randbelow(20000)
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            ports.add(port)
    return list(ports)


def clean_environment():
    """Without the user's own AWS settings, and with boto3 kept from a cloud's metadata address."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    return kept | {
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "BOTO_CONFIG": os.devnull,
        "no_proxy": "127.0.0.1",
    }


class Process:
    """A program that logs to a file in its own folder, and can be killed and started again."""

    def __init__(self, folder, command, environment):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self._command, self.environment = folder, command, environment
        self.start()

    def start(self):
        with (self.folder / "log").open("a") as log:
            self.process = spawn(
                self._command,
                self.environment,
                cwd=self.folder,
                stdout=log,
                stderr=subprocess.STDOUT,
            )

    def kill(self):
        self.process.kill()
        self.process.wait()

    def log(self):
        return (self.folder / "log").read_text()

    def until(self, condition, seconds=60):
        def holds():
            assert self.process.poll() is None, self.log()[-3000:]
            return condition() or time.sleep(0.15)  # Asking often would slow its start.

        return until(holds, seconds)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.kill()


def weed():
    return program("weed", "seaweedfs >=4.18,<5")


def weed_on_loopback(folder, port):
    """Flags that keep all of SeaweedFS to loopback, to free ports and to `folder`."""
    names = ["s3.port.grpc"]
    names += [f"{s}.port{g}" for s in ("master", "volume", "filer") for g in ("", ".grpc")]
    flags = dict(zip(names, free_ports(len(names)), strict=True)) | {
        "dir": folder,
        "ip": "127.0.0.1",
        "ip.bind": "127.0.0.1",
        "s3.ip.bind": "127.0.0.1",
        "s3.port": port,
        "s3.port.iceberg": 0,
        "s3.localSocket": "s3.sock",
        "filer.localSocket": "filer.sock",
        "master.telemetry": "false",
        "volume.minFreeSpace": "64MiB",
    }
    return [f"-{name}={value}" for name, value in flags.items()]


class Weed(Process):
    def kill(self):
        super().kill()
        for path in re.findall(r"Unix socket (/tmp/seaweedfs-[\w-]+\.sock)", self.log()):
            Path(path).unlink(missing_ok=True)  # No flag moves these into its folder.


class S3(Weed):
    """SeaweedFS with one identity, and the bucket BUCKET. It holds writes for its first 15 s."""

    def __init__(self, folder):
        boto3 = pytest.importorskip("boto3")
        from botocore.config import Config

        [self.port] = free_ports(1)
        self.endpoint = f"http://127.0.0.1:{self.port}"
        key, self.secret = secrets.token_hex(8), secrets.token_hex(16)
        credentials = {"AWS_ACCESS_KEY_ID": key, "AWS_SECRET_ACCESS_KEY": self.secret}
        command = [weed(), "server", "-s3", "-master.peers=none", "-master.volumeSizeLimitMB=2048"]
        command += weed_on_loopback(folder, self.port)
        one_volume = {"WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}
        super().__init__(folder, command, clean_environment() | credentials | one_volume)
        self.client = boto3.session.Session(key, self.secret, region_name="us-east-1").client(
            "s3", endpoint_url=self.endpoint, config=Config(retries={"total_max_attempts": 1})
        )
        self.until(lambda: self._succeeds(self.client.create_bucket))
        self.until(lambda: self._succeeds(self.client.put_object, Key="probe", Body=b"x"))

    def keys(self, prefix):
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=BUCKET, Prefix=prefix)
        return {entry["Key"] for page in pages for entry in page.get("Contents", ())}

    def settings(self, prefix):
        """The environment of a process that keeps its arrays here."""
        bucket = f"s3://{BUCKET}/{prefix}"
        return self.environment | {"TELEFLOP_BUCKET": bucket, "TELEFLOP_S3_ENDPOINT": self.endpoint}

    @staticmethod
    def _succeeds(action, **fields):
        from botocore.exceptions import BotoCoreError, ClientError

        with contextlib.suppress(BotoCoreError, ClientError):
            return action(Bucket=BUCKET, **fields)


class Redis(Process):
    """A server that takes nothing but TLS, and a password."""

    def __init__(self, folder):
        authority = pytest.importorskip("trustme").CA()
        folder.mkdir(parents=True, exist_ok=True)
        authority.cert_pem.write_to_path(folder / "ca.pem")
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
            folder / "server.pem"
        )
        [self.port], self.password = free_ports(1), secrets.token_hex(16)
        options = {
            "bind": "127.0.0.1",
            "port": 0,
            "tls-port": self.port,
            "tls-cert-file": "server.pem",
            "tls-key-file": "server.pem",
            "tls-auth-clients": "no",
            "requirepass": self.password,
            "save": "",
        }
        words = [word for name, value in options.items() for word in (f"--{name}", str(value))]
        super().__init__(folder, [valkey.find(), *words], clean_environment())
        self.until(lambda: "Ready to accept connections" in self.log())

    def url(self, database=0, port=None):
        address = f"127.0.0.1:{port or self.port}/{database}"
        return f"rediss://:{self.password}@{address}?ssl_ca_certs={self.folder / 'ca.pem'}"


class Nginx(Process):
    """One process with `configuration` as its `http` block."""

    def __init__(self, folder, configuration):
        kinds = ("client_body", "proxy", "fastcgi", "scgi", "uwsgi")
        own = "".join(f"{kind}_temp_path {folder / kind};\n" for kind in kinds)
        folder.mkdir(parents=True, exist_ok=True)
        (pid := folder / "pid").unlink(missing_ok=True)
        user = f"user {folder.owner()} {folder.group()};" if os.geteuid() == 0 else ""
        (folder / "nginx.conf").write_text(
            f"daemon off; master_process off; pid {pid}; error_log stderr; {user}\n"
            f"events {{}}\nhttp {{\naccess_log {folder / 'access.log'};\n{own}{configuration}}}\n"
        )
        command = [program("nginx", "nginx >=1.24,<2"), "-e", "stderr", "-c", folder / "nginx.conf"]
        super().__init__(folder, list(map(str, command)), clean_environment())
        self.until(pid.exists)  # It is written once the port is open.

    def statuses(self):
        """Those of the requests so far."""
        log = (self.folder / "access.log").read_text()
        return list(map(int, re.findall(r'HTTP/1.1" (\d+)', log)))


class Wire:
    """A TCP proxy. While `connected` is clear, bytes wait, as they do behind a pulled cable.

    It clears itself once the server has sent `cut_after` bytes in all. With `reply_bytes`, each
    connection is closed once it has carried that many.
    """

    def __init__(self, target, reply_bytes=None, port=0):
        self._target, self._reply_bytes = ("127.0.0.1", target), reply_bytes
        self._listener = socket.create_server(("127.0.0.1", port))
        self.port = self._listener.getsockname()[1]
        self.connected = threading.Event()
        self.connected.set()
        self.replied, self.cut_after = 0, math.inf
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.connected.set()
        with self._listener, contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with contextlib.suppress(OSError):
            while near := self._listener.accept()[0]:
                threading.Thread(target=self._join, args=(near,), daemon=True).start()

    def _join(self, near):
        with near, contextlib.suppress(OSError), socket.create_connection(self._target) as far:
            for end in (near, far):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            requests = threading.Thread(target=self._carry, args=(near, far, False), daemon=True)
            requests.start()
            self._carry(far, near, True)
            near.shutdown(socket.SHUT_RDWR)
            requests.join()

    def _carry(self, source, sink, is_reply):
        left = (is_reply and self._reply_bytes) or 2**62
        with contextlib.suppress(OSError):
            while left and (data := source.recv(min(left, 2**20))):
                self.connected.wait()
                self.replied += len(data) * is_reply
                if self.replied > self.cut_after:
                    self.cut_after = math.inf
                    self.connected.clear()
                sink.sendall(data)
                left -= len(data)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_WR)
