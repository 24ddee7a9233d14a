"""A loopback proxy in front of the real server, which lets a test break single requests."""

import http.client
import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# What `Proxy.rule` may return, besides None to pass a request on, or (status, body) to answer it.
LOSE_REQUEST = "lose the request"
LOSE_REPLY = "lose the reply"


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    body: bytes


class Handler(BaseHTTPRequestHandler):
    def handle_any(self):
        proxy = self.server
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, self.path.split("?")[0], headers, body)
        with proxy.lock:
            proxy.requests.append(request)
            verdict = proxy.rule(request)
        if verdict == LOSE_REQUEST:
            return
        if verdict in (None, LOSE_REPLY):
            upstream = http.client.HTTPConnection(proxy.upstream)
            upstream.request(self.command, self.path, body, {**headers, "host": proxy.upstream})
            reply = upstream.getresponse()
            status, content = reply.status, reply.read()
            upstream.close()
            if verdict == LOSE_REPLY:
                return
        else:
            status, content = verdict
            content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        self.send_header("content-length", len(content))
        if status == 429:
            self.send_header("retry-after", "0")
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_DELETE = handle_any

    def log_message(self, *_):
        pass


class Proxy(ThreadingHTTPServer):
    """Use it in a `with` block. With an SSL context, it speaks HTTPS."""

    def __init__(self, upstream, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.upstream = upstream.removeprefix("http://")
        self.lock = threading.Lock()
        self.requests = []
        self.rule = lambda request: None

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def count(self, path_end):
        return sum(request.path.endswith(path_end) for request in self.requests)
