"""A real `kgstar serve`, on a free port of loopback."""

import http.client
import json
import signal
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

KGSTAR = Path(sys.executable).with_name("kgstar")


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    text: str

    def json(self):
        assert self.status == 200, self.text
        return json.loads(self.text)


class Server(NamedTuple):
    process: subprocess.Popen
    page: str
    port: int

    def start(self, path, query=(), body=None, headers=()):
        if isinstance(body, dict):
            body, headers = json.dumps(body), {"Content-Type": "application/json"} | dict(headers)
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=90)
        connection.request("GET" if body is None else "POST", f"{path}?{urlencode(query)}", body, dict(headers))
        return connection

    def ask(self, *request, **options):
        with closing(self.start(*request, **options)) as connection:
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read().decode())


@contextmanager
def serving(workspace, *options):
    command = [KGSTAR, "serve", "-w", workspace.path, *options, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            page = process.stdout.readline().strip()
            assert page, process.stderr.read()
            yield Server(process, page, urlsplit(page).port)
        finally:
            process.send_signal(signal.SIGINT)
            try:
                errors = process.communicate(timeout=20)[1]
            finally:
                process.kill()
    assert "Traceback" not in errors, errors
