"""How a batch tells its caller what it does, and how the caller stops it."""


class Progress:
    """Follows an analysis, and can stop it. This class shows nothing: subclass it to show something."""

    def begin(self, job: str, inputs: int) -> None:
        """`inputs` is how many calls of `finished`, `unchanged` and `failed` follow."""

    def tiles(self, step: str, done: int, total: int) -> None: ...

    def finished(self, file: str, summary: str) -> None: ...

    def unchanged(self, file: str) -> None: ...

    def failed(self, file: str, cause: str) -> None: ...

    def note(self, text: str) -> None: ...

    def should_stop(self) -> bool:
        """Asked between images and between tiles. What is finished is kept, and the tables are written."""
        return False


class Stop(BaseException):
    """Ends a batch whose `Progress` says to stop. Like Ctrl+C, it is not caught as an image's error."""


def check_stop(progress: Progress) -> None:
    if progress.should_stop():
        raise Stop


def on_tile(progress: Progress, step: str, done: int, total: int) -> None:
    progress.tiles(step, done, total)
    check_stop(progress)
