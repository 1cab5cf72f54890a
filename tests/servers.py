"""Real servers on free loopback ports."""

import socket
import threading
from contextlib import contextmanager

import httpx
import uvicorn

from grainseek.web.app import create_app
from grainseek.web.policy import Policy


@contextmanager
def running(app, lifespan="off"):
    """A client of an ASGI app."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none", lifespan=lifespan))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            with client_of(f"http://127.0.0.1:{listener.getsockname()[1]}") as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()


def client_of(url):
    return httpx.Client(base_url=url, timeout=120, trust_env=False)


def serving(index, **policy):
    return running(create_app(index, Policy(**policy)))
