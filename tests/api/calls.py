"""Short ways to ask a site, and to check that it refused."""

import base64
import http.client
from contextlib import closing, contextmanager

import httpx

QUESTION = "What colour is it?"


def refused(response, status, code=None):
    """The message of an error that has the contract's shape."""
    assert response.status_code == status, response.text
    error = response.json()["error"]
    assert set(error) == {"code", "message"}
    assert code in (None, error["code"]), error
    return error["message"]


def classify(site, model, *images, **fields):
    files = [("image", image) for image in images]
    return site.http.post(f"/v1/models/{model}/classify", files=files, data=fields)


def head_of(site, model):
    return site.ask("GET", f"/v1/models/{model}")["head"]


def items(site, path, **params):
    return site.ask("GET", path, params=params)["items"]


def encoded(data):
    return base64.b64encode(data).decode()


@contextmanager
def unfinished_request(site, method, path, size, headers=None):
    """A connection that has announced a body of `size` bytes, and sent none of it."""
    address = httpx.URL(site.url)
    with closing(http.client.HTTPConnection(address.host, address.port, timeout=60)) as connection:
        connection.putrequest(method, path)
        for name, value in {"Content-Length": size, **(headers or {})}.items():
            connection.putheader(name, value)
        connection.endheaders()
        yield connection


def status_before_body(site, method, path, size=1000, headers=None):
    with unfinished_request(site, method, path, size, headers) as connection:
        return connection.getresponse().status
