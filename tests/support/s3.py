"""A real S3 server on loopback, and a proxy in front of it that logs and injects faults."""

import http.client
import itertools
import os
import socket
import ssl
import subprocess
import tempfile
import threading
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import boto3
from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.config import Config
from botocore.credentials import Credentials

from support.runner import BUILD, ROOT

MINIO = Path(os.environ.get("MINIO", ROOT / "build/minio/bin/minio"))
KEY_ID, SECRET = "TESTKEYID4711", "test/secret+0815"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def aws_variables(endpoint, **changes):
    """Overrides whatever the caller's shell has, so that only `endpoint` can be reached."""
    return {
        **{name: "" for name in os.environ if name.startswith("AWS_")},
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": KEY_ID,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "no_proxy": "*",
        **changes,
    }


@cache
def s3_client(endpoint):
    config = Config(s3={"addressing_style": "path"}, proxies={}, retries={"max_attempts": 0})
    keys = {"aws_access_key_id": KEY_ID, "aws_secret_access_key": SECRET}
    return boto3.client("s3", "us-east-1", endpoint_url=endpoint, config=config, **keys)


class Bucket:
    numbers = itertools.count()

    def __init__(self, port):
        self.port, self.endpoint = port, f"http://127.0.0.1:{port}"
        self.client = s3_client(self.endpoint)
        self.name = f"bucket-{next(self.numbers)}"
        self.url, self.env = f"s3://{self.name}", aws_variables(self.endpoint)
        self.client.create_bucket(Bucket=self.name)

    def put(self, key, body):
        self.client.put_object(Bucket=self.name, Key=key, Body=body)

    def get(self, key):
        return self.client.get_object(Bucket=self.name, Key=key)["Body"].read()

    def delete(self, key):
        self.client.delete_object(Bucket=self.name, Key=key)

    def sizes(self, suffix=""):
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=self.name)
        found = (entry for page in pages for entry in page.get("Contents", []))
        return {entry["Key"]: entry["Size"] for entry in found if entry["Key"].endswith(suffix)}

    def unfinished_uploads(self):
        uploads = self.client.list_multipart_uploads(Bucket=self.name).get("Uploads", [])
        return [upload["Key"] for upload in uploads]


def is_ready(port):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=5)
    try:
        connection.request("GET", "/minio/health/cluster")
        return connection.getresponse().status == 200
    except OSError:
        return False
    finally:
        connection.close()


@contextmanager
def minio(parent=BUILD / "tests"):
    """Yields the port of a server that calls nobody and keeps all it has in a temporary folder."""
    with tempfile.TemporaryDirectory(prefix="minio-", dir=parent) as home:
        port, log = free_port(), Path(home) / "log"
        env = {"HOME": home, "MINIO_ROOT_USER": KEY_ID, "MINIO_ROOT_PASSWORD": SECRET}
        env |= {f"MINIO_{name}": "off" for name in ("UPDATE", "BROWSER", "CALLHOME_ENABLE")}
        command = [MINIO, "server", "--quiet", "--address", f"127.0.0.1:{port}", f"{home}/data"]
        with log.open("w") as output:
            server = subprocess.Popen(command, env=env, stdout=output, stderr=output)
        try:
            deadline = time.monotonic() + 60
            while not is_ready(port):
                assert server.poll() is None, log.read_text()
                assert time.monotonic() < deadline, log.read_text()
                time.sleep(0.05)
            yield port
        finally:
            server.kill()
            server.wait()


@dataclass
class Request:
    method: str
    target: str
    headers: dict
    connection: int
    fault: object = None


class Relay(BaseHTTPRequestHandler):
    """
    The proxy's `rule` is asked about each request. It answers None to pass it on, a (status, code)
    to refuse it with, "drop" to hang up at once, "lose" to hang up once the server has acted, "cut"
    to hang up halfway through the reply, "whole" to ignore the Range header, or "page" to list
    only three keys.
    """

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self):
        proxy = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, dict(self.headers), self.client_address[1])
        with proxy.lock:
            fault = request.fault = proxy.rule(request)
            proxy.requests.append(request)
        self.close_connection = fault in ("drop", "lose", "cut")
        if isinstance(fault, tuple):
            text = f"<Error><Code>{fault[1]}</Code><Message>{KEY_ID}</Message></Error>".encode()
            self.answer(fault[0], {"Content-Length": len(text)}, text * (self.command != "HEAD"))
        elif fault != "drop":
            status, headers, reply = self.forward(body, "Range" if fault == "whole" else "Expect")
            if fault == "page" and status == 200:
                reply = self.short_page()
                headers = {"Content-Length": len(reply)}
            if fault != "lose":
                self.answer(status, headers, reply[: len(reply) // 2] if fault == "cut" else reply)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    def forward(self, body, left_out):
        server = http.client.HTTPConnection("127.0.0.1", self.server.bucket.port)
        headers = {name: value for name, value in self.headers.items() if name != left_out}
        server.request(self.command, self.path, body, headers)
        response = server.getresponse()
        reply = response.read()
        server.close()
        length = response.getheader("Content-Length", len(reply))
        return (
            response.status,
            {"Content-Length": length, "ETag": response.getheader("ETag")},
            reply,
        )

    def short_page(self):
        bucket = self.server.bucket
        request = AWSRequest("GET", f"{bucket.endpoint}{self.path}&max-keys=3")
        S3SigV4Auth(Credentials(KEY_ID, SECRET), "s3", "us-east-1").add_auth(request)
        with closing(http.client.HTTPConnection("127.0.0.1", bucket.port)) as server:
            server.request("GET", f"{self.path}&max-keys=3", headers=dict(request.headers))
            return server.getresponse().read()

    def answer(self, status, headers, body):
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value or "0")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Proxy(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, bucket, rule):
        super().__init__(("127.0.0.1", 0), Relay)
        self.bucket, self.rule, self.requests, self.lock = bucket, rule, [], threading.Lock()

    def handle_error(self, *_):
        """Clients hang up on purpose."""

    def seen(self, method, part=""):
        return [one for one in self.requests if one.method == method and part in one.target]


@contextmanager
def proxy_to(bucket, rule=lambda request: None, certificate=None):
    with Proxy(bucket, rule) as proxy:
        if certificate:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(certificate)
            proxy.socket = tls.wrap_socket(proxy.socket, server_side=True)
        scheme = "https" if certificate else "http"
        proxy.env = aws_variables(f"{scheme}://127.0.0.1:{proxy.server_port}")
        thread = threading.Thread(target=proxy.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
            thread.join()
