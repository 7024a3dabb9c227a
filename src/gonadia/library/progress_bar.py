"""A bar on one line, which shows alike in a terminal and in a notebook."""

import sys

WIDTH = 30


def show_bar(step: str, done: int, total: int) -> None:
    filled = WIDTH * done // total
    if done in (1, total) or filled > WIDTH * (done - 1) // total:  # a notebook limits the rate of messages
        bar = "#" * filled + "-" * (WIDTH - filled)
        print(f"\r{step:<9}[{bar}] {done}/{total}", end="\n" * (done == total), file=sys.stderr, flush=True)
