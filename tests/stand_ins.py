"""Cheap stand-ins for work that takes long, and that most tests do not look at."""

import io
import sqlite3

from PIL import Image

from gonadia.paths import REPORT
from gonadia.report.charts.chart import FORMATS


def blank_figure(chart):
    """A blank in place of a chart's picture. It changes when the chart's numbers change."""
    picture = io.BytesIO()
    Image.new("RGB", (8, 8)).save(picture, "PNG")
    return dict.fromkeys(FORMATS, picture.getvalue() + chart.fingerprint.encode())


def leave_out_the_report(patch):
    """Commands write their tables, but no page and an empty workbook. A test that reads either one fails."""
    patch.setattr("gonadia.api.publishing.write_report", lambda study, *_: study.outputs.remove(REPORT))
    patch.setattr("gonadia.outputs.table_files._workbook_bytes", lambda _: b"")


def never_wait_for_the_disk():
    """SQLite waits for the disk after each change, in case the power fails. No test cuts the power."""
    real_connect = sqlite3.connect

    class Hasty(sqlite3.Connection):
        def commit(self):
            super().commit()
            self.execute("PRAGMA synchronous = OFF")  # only now, since it needs the lock

    sqlite3.connect = lambda *arguments, **options: real_connect(*arguments, factory=Hasty, **options)
