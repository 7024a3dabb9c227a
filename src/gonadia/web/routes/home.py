"""The start page: list, make and open studies."""

import getpass
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Body, Depends, Request, Response

from gonadia import __version__
from gonadia.demo import PLANTED, demo
from gonadia.paths import SIMULATED
from gonadia.web.launcher import make_launcher
from gonadia.web.routes.context import OpenStudy, reply
from gonadia.web.routes.folders import Folder, typed_path
from gonadia.web.tasks import Task
from gonadia.web.workspace import Workspace, changed_at, is_study, key_of_study

router = APIRouter(prefix="/api")
DEMO = "demo"
Name = Annotated[str, Body(embed=True, max_length=80)]


async def _workspace(request: Request) -> Workspace:
    return request.app.state.workspace


Home = Annotated[Workspace, Depends(_workspace)]


@router.get("/studies")
def studies(home: Home) -> Response:
    listed = [
        {"key": key, "name": folder.name, "folder": str(folder), "changed": changed_at(folder)}
        for key, folder in home.studies().items()
    ]
    about = {"folder": str(home.folder), "who": home.who or getpass.getuser(), "version": __version__}
    return reply(about | {"studies": listed})


@router.post("/studies")
def create(home: Home, name: Name) -> Response:
    return reply({"key": home.create(name.strip())})


@router.post("/open")
def open_elsewhere(home: Home, folder: Folder) -> Response:
    return reply({"key": home.remember(typed_path(folder))})


@router.post("/demo")
def open_demo(home: Home) -> Response:
    """Open the demo. It is made the first time, and it goes on if it was stopped."""
    folder = home.folder / DEMO
    study = home.open(key := key_of_study(folder) if is_study(folder) else home.create(DEMO))
    if not (study.task and study.task.is_running) and not _is_finished(study):
        study.start("Drawing and analysing the demo", "results", lambda task: _demo(folder, task))
    return reply({"key": key})


@router.post("/name")
def set_name(home: Home, name: Name) -> None:
    home.set_name(" ".join(name.split()))


@router.post("/launcher")
def launcher(home: Home) -> Response:
    return reply({"path": str(make_launcher(home.folder))})


@router.post("/quit")
def quit_app(request: Request) -> None:
    request.app.state.stop()


def _is_finished(study: OpenStudy) -> bool:
    with study.open() as opened:
        analysed = {entry.path for entry in opened.all_inputs()}
    drawn = {path for path in (study.folder / SIMULATED).glob("*") if path.suffix != ".csv"}
    return bool(analysed) and drawn <= analysed


def _demo(folder: Path, task: Task) -> list[str]:
    demo(folder, task)
    return ['Stopped. Press "Try the demo" again to go on.' if task.should_stop() else PLANTED]
