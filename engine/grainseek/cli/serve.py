"""`serve`."""

import gc
import os
import socket
from contextlib import ExitStack
from importlib.util import find_spec
from typing import Annotated
lazy from tempfile import TemporaryDirectory

import typer
lazy from starlette.types import ASGIApp

from grainseek.cli.arguments import IndexPath, open_index, open_writable
from grainseek.cli.output import counted, say
from grainseek.errors import GrainseekError
from grainseek.web.policy import MEGABYTES, MEGAPIXELS, Policy
lazy from grainseek.index import Index
lazy from grainseek.runtime.threads import cores
lazy from grainseek.web import app
lazy from grainseek.web import processes as serving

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
    allow_origin: Annotated[
        list[str] | None,
        typer.Option(metavar="URL", help="Make search public, for this site's pages. Repeatable."),
    ] = None,
    public_field: Annotated[
        list[str] | None,
        typer.Option(metavar="FIELD", help="Metadata that the public sees. Repeatable."),
    ] = None,
    writable: Annotated[
        bool, typer.Option("--writable", help="Let clients add and remove images.")
    ] = False,
    max_megabytes: Annotated[float, typer.Option(help="The largest upload.")] = MEGABYTES,
    max_megapixels: Annotated[float, typer.Option(help="The largest image in one.")] = MEGAPIXELS,
    processes: Annotated[
        int, typer.Option(min=1, help="One a core answers the most searches a second.")
    ] = 1,
    workers: Annotated[
        int | None,
        typer.Option(help="Searches at once in a process. By default, one a core in all."),
    ] = None,
    queue: Annotated[
        int | None, typer.Option(help="Requests that may wait. Eight a worker by default.")
    ] = None,
) -> None:
    """Search in a browser, or over HTTP.

    \b
    grainseek serve ~/textures
    """
    policy = Policy(
        host=host,
        token=token,
        allowed_hosts=tuple(allow_host or ()),
        allowed_origins=tuple(allow_origin or ()),
        public_fields=tuple(public_field or ()),
        megabytes=max_megabytes,
        megapixels=max_megapixels,
        workers=-(-cores() // processes) if workers is None else workers,
        queue=queue,
    )
    if not all(map(find_spec, _NEEDS)):
        raise GrainseekError(
            'serve needs an extra. In Grainseek\'s folder, run: pip install ".[serve]"'
        )

    with ExitStack() as stack:
        listener = stack.enter_context(_listen(host, port))
        opened = stack.enter_context((open_writable if writable else open_index)(index))
        opened.warmup()
        if processes > 1:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = stack.enter_context(TemporaryDirectory())
        create_app = app.create_app  # loaded once, for every process

        def start() -> ASGIApp:
            if processes > 1:
                opened.warmup()  # a forked process opens the files again
            application = create_app(opened, policy)
            gc.freeze()  # what is loaded by now stays, so no collection need walk it again
            gc.set_threshold(10_000)
            return application

        _announce(opened, policy, listener.getsockname()[1])
        serving.serve(start, listener, processes)


def _announce(index: Index, policy: Policy, port: int) -> None:
    """A token that was given is not printed: a service's output is often kept."""
    host = f"[{policy.host}]" if ":" in policy.host else policy.host
    secret = "" if policy.token else f"/#token={policy.secret}"
    say(f"Serving {counted(len(index), 'image')} at http://{host}:{port}{secret}")
    if policy.allowed_origins:
        say(
            "Search, classify and thumbnails are public: anyone who can reach this address gets "
            f"them, with no token. Pages of {', '.join(policy.origins)} may call them. "
            f"Public metadata: {', '.join(policy.public_fields) or 'none'}."
        )
        for note in index.unknown_fields(dict.fromkeys(policy.public_fields)):
            say(note)
    elif secret:
        say("Only you, and whoever you give that link, can use it.")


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
