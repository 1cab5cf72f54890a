"""`serve`."""

import gc
import socket
from importlib.util import find_spec
from typing import Annotated

import typer
lazy import uvicorn

from grainseek.cli.arguments import IndexPath, open_index, open_writable
from grainseek.cli.output import counted, say
from grainseek.errors import GrainseekError
from grainseek.web.policy import MEGABYTES, MEGAPIXELS, Policy
lazy from grainseek.web.app import create_app

_NEEDS = "fastapi", "prometheus_client", "python_multipart", "uvicorn"


def serve(
    index: IndexPath,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Any but a loopback address needs a token.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    token: Annotated[
        str | None,
        typer.Option(envvar="GRAINSEEK_TOKEN", help="Clients must send it as a bearer token."),
    ] = None,
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A reverse proxy's name. Repeatable.")
    ] = None,
    writable: Annotated[
        bool, typer.Option("--writable", help="Let clients add and remove images.")
    ] = False,
    max_megabytes: Annotated[float, typer.Option(help="The largest upload.")] = MEGABYTES,
    max_megapixels: Annotated[float, typer.Option(help="The largest image in one.")] = MEGAPIXELS,
    workers: Annotated[
        int | None, typer.Option(help="Searches at once. One a core by default.")
    ] = None,
    queue: Annotated[
        int | None, typer.Option(help="Requests that may wait. Eight a worker by default.")
    ] = None,
) -> None:
    """Search in a browser, or over HTTP.

    \b
    grainseek serve ~/textures
    """
    names = tuple(allow_host or ())
    policy = Policy(host, token, names, max_megabytes, max_megapixels, workers, queue)
    if not all(map(find_spec, _NEEDS)):
        raise GrainseekError(
            'serve needs an extra. In Grainseek\'s folder, run: pip install ".[serve]"'
        )

    with _listen(host, port) as listener, (open_writable if writable else open_index)(index) as own:
        own.warmup()
        app = create_app(own, policy)
        gc.freeze()  # what is loaded by now stays, so no collection need walk it again
        gc.set_threshold(10_000)
        address = f"[{host}]" if ":" in host else host
        say(f"Serving {counted(len(own), 'image')} at http://{address}:{listener.getsockname()[1]}")
        config = uvicorn.Config(app, log_level="warning", ws="none", proxy_headers=False)
        uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    """Bound before the index is opened, so that a taken port is told at once."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise GrainseekError(f"{host}:{port}: {cause}. Give another --port or --host.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listener
