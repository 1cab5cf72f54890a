"""The application: the table of routes behind the guards, and the page."""

from collections.abc import Awaitable, Callable
from importlib.metadata import version
from urllib.parse import quote

from fastapi import FastAPI, Request, Response
from fastapi.middleware.cors import CORSMiddleware
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from grainseek.errors import GrainseekError
from grainseek.index import Index
from grainseek.runtime.threads import cores
from grainseek.web import answers
from grainseek.web.call import Call
from grainseek.web.guards import Guards
from grainseek.web.metrics import Metrics
from grainseek.web.pages import add_pages
from grainseek.web.policy import Policy
from grainseek.web.public import Public
from grainseek.web.responses import Json, explain
from grainseek.web.routes import ROUTES, Route
from grainseek.web.uploads import Uploads
from grainseek.web.workers import Workers


def create_app(index: Index, policy: Policy | None = None) -> FastAPI:
    """The API and the page. Clients may add and remove images if the index is writable."""
    policy, metrics = policy or Policy(), Metrics()
    count = policy.workers or cores()
    app = FastAPI(
        title="Grainseek",
        version=version("grainseek"),
        description="Find the images, or places in images, whose surface looks like a sample.",
        docs_url=None,  # FastAPI's own pages load their scripts from other hosts
        redoc_url=None,
        redirect_slashes=False,  # its addresses are absolute, and so wrong behind a proxy
        telemetry={"auto_configure": False},  # the server opens no connection of its own
        responses={"4XX": {"model": answers.Problem}, 503: {"model": answers.Problem}},
    )
    app.add_middleware(
        Guards,
        policy=policy,
        slots=count + (8 * count if policy.queue is None else policy.queue),
        public={route.path for route in ROUTES if route.public},
        metrics=metrics,
    )
    if policy.allowed_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=policy.origins,
            allow_methods=["GET", "POST"],
            allow_private_network=True,
            expose_headers=["Image-Box", "Retry-After"],
        )
    for kind in (GrainseekError, HTTPException, ClientDisconnect):
        app.add_exception_handler(kind, explain)

    workers = Workers(count)
    for route in ROUTES:
        endpoint = _endpoint(route, index, policy, workers)
        app.add_api_route(
            route.path,
            endpoint,
            methods=[route.method],
            response_class=Response if isinstance(route.gives, tuple) else Json,
            **route.described(),
        )

    @app.get("/health", response_model=answers.Health)
    def health() -> dict[str, str]:
        """Tell whether the index can be read. It needs no token, and answers under overload."""
        try:
            len(index)
        except GrainseekError:
            raise HTTPException(503, "the index cannot be read") from None
        return {"status": "ok"}

    @app.get("/metrics", name="metrics", response_class=Response)
    def counts() -> Response:
        """Give counts and latencies by route, in Prometheus's text format."""
        return Response(metrics.text(len(index)), media_type="text/plain; version=0.0.4")

    add_pages(app)

    @app.api_route("/{path:path}/", methods=[*{r.method for r in ROUTES}], include_in_schema=False)
    async def without_slash(path: str, request: Request) -> Response:
        """A relative address keeps whatever scheme and prefix a proxy has."""
        query = request.scope["query_string"].decode("latin-1")
        address = "../" + quote(path.rpartition("/")[2]) + "?" * bool(query) + query
        return Response(status_code=307, headers={"Location": address})

    return app


def _endpoint(
    route: Route, index: Index, policy: Policy, workers: Workers
) -> Callable[[Request], Awaitable[Response]]:
    takes = route.takes

    async def endpoint(request: Request) -> Response:
        asked = takes.of(request.scope["query_string"])
        if route.kind == "write" and not index.writable:
            raise HTTPException(403, "this server is read-only. Start it with --writable.")
        uploads = await Uploads.of(request, route.files) if route.files else Uploads()

        def work() -> Response:
            call = Call(index, policy, uploads.checked(policy.megapixels), request.headers)
            if request.scope["visitor"]:
                answer = Public(call).answer(route.work, asked)
            else:
                answer = route.work(asked, call)
            return Json(answer) if isinstance(answer, dict) else answer or Response(status_code=204)

        return await workers.run(route.kind, work, request)

    return endpoint
