"""The server of `gonadia app`: the start page, and below it the pages of each study."""

from contextlib import ExitStack

from fastapi import APIRouter, FastAPI, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse
from starlette.routing import Mount
from starlette.types import Receive, Scope, Send

from gonadia.options import PathLike
from gonadia.web.assembly import STATIC, build_app, web_app
from gonadia.web.guard import Guard
from gonadia.web.local_server import LocalServer
from gonadia.web.routes import adding, folders, home, record, results, training
from gonadia.web.uploads import MAX_UPLOAD_BYTES
from gonadia.web.workspace import Workspace, studies_folder


class App(LocalServer):
    """Answers at `url` until it is closed. New studies are made in `studies`."""

    def __init__(self, studies: PathLike | None = None, *, port: int = 0, who: str | None = None) -> None:
        self._workspace = Workspace(studies_folder(studies), who)
        self._apps: dict[str, FastAPI] = {}
        start = web_app([home.router, folders.router, _page("start.html")])
        start.routes.insert(0, Mount("/studies/{study}", self._to_study))
        start.state.workspace = self._workspace
        super().__init__(Guard(start, MAX_UPLOAD_BYTES), port)

    def close(self) -> None:
        """Stop what is running, and bring each study's tables and report up to date."""
        super().close()
        with ExitStack() as stack:  # one study's failure must not leave the others behind
            for study in self._workspace.open_studies.values():
                stack.callback(study.close)

    async def _to_study(self, scope: Scope, receive: Receive, send: Send) -> None:
        key = scope["path_params"]["study"]
        if key not in self._apps:
            study = await run_in_threadpool(self._workspace.open, key)
            routers = [module.router for module in (adding, folders, record, results, training)]
            self._apps[key] = build_app(study, [*routers, _page("study.html")])
        await self._apps[key](scope, receive, send)

    def _tick(self) -> None:
        if self._workspace.is_quitting.is_set():
            self.stop()
        for study in list(self._workspace.open_studies.values()):
            study.publisher.catch_up_in_a_pause()


def _page(name: str) -> APIRouter:
    router = APIRouter()

    @router.get("/")
    def page() -> Response:
        return FileResponse(STATIC / name)

    return router
