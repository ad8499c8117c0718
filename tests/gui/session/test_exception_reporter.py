import faulthandler
import sys
import threading

from PySide6.QtGui import QGuiApplication

from bilinear_studio.gui.shell.session.exception_reporter import ExceptionReporter


def test_reporter_logs_and_shows_each_exception_once_while_window_stays_open(
    start_session, data_directory, wait_until_idle, monkeypatch
):
    window = start_session()
    for module in (sys, threading):
        monkeypatch.setattr(module, "excepthook", module.excepthook)
    monkeypatch.setattr(faulthandler, "enable", lambda file: file.close())
    reporter = ExceptionReporter(window, data_directory / "faults.log")
    reporter.install_hooks()
    for _ in range(2):
        window.get_pane("explore").create_job().start(lambda _: 1 / 0, print)
    thread = threading.Thread(target=lambda: {}["<b>lost</b>"])
    thread.start()
    thread.join()
    wait_until_idle(window)
    reporter.dialog.copy_button.click()
    for text in (
        QGuiApplication.clipboard().text(),
        (data_directory / "faults.log").read_text(encoding="utf-8"),
    ):
        assert text.count("ZeroDivisionError") == text.count("KeyError: '<b>lost</b>'") == 1
    assert window.isVisible()
