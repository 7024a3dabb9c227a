"""The server of `gonadia app`: the start page, and below it the pages of each study."""

from fastapi import FastAPI
from fastapi.concurrency import run_in_threadpool
from starlette.routing import Mount
from starlette.types import Receive, Scope, Send

from gonadia.options import PathLike
from gonadia.web.guard import Guard
from gonadia.web.local_server import LocalServer
from gonadia.web.review_server import REVIEW_ROUTERS, web_app
from gonadia.web.routes import adding, folders, home, record, training
from gonadia.web.uploads import MAX_UPLOAD_BYTES
from gonadia.web.workspace import Workspace, studies_folder


class App(LocalServer):
    """Answers at `url` until it is closed. New studies are made in `studies`."""

    def __init__(self, studies: PathLike | None = None, *, port: int = 0, who: str | None = None) -> None:
        self._workspace = Workspace(studies_folder(studies), who)
        self._apps: dict[str, FastAPI] = {}
        start = web_app("start.html", [home.router, folders.router])
        start.routes.insert(0, Mount("/studies/{study}", self._to_study))
        start.state.workspace, start.state.stop = self._workspace, self.stop
        super().__init__(Guard(start, MAX_UPLOAD_BYTES), port, self._workspace.open_studies)

    async def _to_study(self, scope: Scope, receive: Receive, send: Send) -> None:
        key = scope["path_params"]["study"]
        if key not in self._apps:
            study = await run_in_threadpool(self._workspace.open, key)
            steps = [module.router for module in (adding, folders, record, training)]
            self._apps[key] = web_app("study.html", REVIEW_ROUTERS + steps, study)
        await self._apps[key](scope, receive, send)
