"""A proxy in front of a real site, which fails in the ways that a network does."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx


class Relay(BaseHTTPRequestHandler):
    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.command, self.path))
        due = self.server.faults.get(self.command)
        fault = due.pop(0) if due else None
        if isinstance(fault, int):
            return self.answer(429, {"Retry-After": str(fault)}, b"<h1>Busy</h1>")
        headers = {name: value for name, value in self.headers.items() if name != "Host"}
        reply = self.server.upstream.request(self.command, self.path, headers=headers, content=body)
        if callable(fault):
            fault()
        if fault == "cut the answer":
            whole = {"Content-Length": len(reply.content)}
            return self.answer(reply.status_code, whole, reply.content[:10])
        return fault == "lose the answer" or self.answer(reply.status_code, {}, reply.content)

    def answer(self, status, headers, body):
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = relay


@contextmanager
def flaky(url, **faults):
    """`faults` lists, by method, what befalls each request in turn.

    A number is a 429 with that Retry-After, and a function runs before the answer is passed on.
    """
    with (
        httpx.Client(base_url=url, timeout=300, trust_env=False) as upstream,
        ThreadingHTTPServer(("127.0.0.1", 0), Relay) as proxy,
    ):
        proxy.upstream, proxy.faults, proxy.requests = upstream, faults, []
        proxy.url = f"http://127.0.0.1:{proxy.server_port}"
        threading.Thread(target=proxy.serve_forever, args=[0.01]).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
