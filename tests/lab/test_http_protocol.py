"""The server's limit on the size of request headers."""

import socket
from contextlib import suppress
from urllib.parse import urlsplit

import httpx

import glancelab as gl
from glancelab.lab.http_protocol import MAX_HEADER_BYTES


def test_endless_headers_are_refused_and_the_server_continues(tmp_path, image_directory):
    path = tmp_path / "study.toml"
    gl.new_experiment("masked-choice", path, images=image_directory)
    with gl.serve(path, port=0) as server:
        address = urlsplit(server.url)
        with socket.create_connection((address.hostname, address.port), timeout=10) as connection:
            with suppress(ConnectionError):
                connection.sendall(b"GET / HTTP/1.1\r\nCookie: " + b"a" * MAX_HEADER_BYTES)
            assert connection.recv(1024).startswith(b"HTTP/1.1 400")
        assert httpx.get(server.url, headers={"Cookie": "a" * 8000}).status_code == 200
