"""Put a launcher for the app on the desktop."""

from pathlib import Path

from pyshortcuts import make_shortcut

from gonadia.app.workspace import studies_folder
from gonadia.errors import GonadiaError


def make_launcher(studies: Path) -> Path:
    """It starts this Python, in a window that stays open while the app runs."""
    option = "" if studies == studies_folder(None) else f' --studies "{studies.as_posix()}"'
    if set(studies.as_posix() if option else "") & set("\"'`$%\\\n"):
        raise GonadiaError(f"{studies}: a launcher cannot name a folder with quotes, $ or % in its path")
    try:
        made = make_shortcut(
            f"_ -P -m gonadia app{option}",
            name="gonadia",
            description="Stage smears and testis slides",
            startmenu=False,
        )
    except OSError as error:
        raise GonadiaError(f"the launcher cannot be written: {error.strerror}") from error
    return Path(made.desktop_dir, made.target)
