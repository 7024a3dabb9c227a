"""Put a launcher for the app on the desktop."""

import sys
from pathlib import Path

from pyshortcuts import make_shortcut

from gonadia.errors import GonadiaError
from gonadia.web.workspace import studies_folder


def make_launcher(studies: Path) -> Path:
    """Make a launcher that starts this Python, in a window that stays open while the app runs."""
    option = "" if studies == studies_folder(None) else f' --studies "{studies.as_posix()}"'
    if set(studies.as_posix() if option else "") & set("\"'`$%\\\n"):
        raise GonadiaError(f"{studies}: a launcher cannot name a folder with quotes, $ or % in its path")
    needs_quotes = " " in sys.executable and sys.platform != "win32"  # the library adds them only on Windows
    python = f'"{sys.executable}"' if needs_quotes else "_"
    try:
        made = make_shortcut(
            f"{python} -P -m gonadia app{option}",
            name="gonadia",
            description="Stage smears and testis slides",
            startmenu=False,
            noexe=needs_quotes,
        )
    except OSError as error:
        raise GonadiaError(f"the launcher cannot be written: {error.strerror}") from error
    return Path(made.desktop_dir, made.target)
