"""Runs work off the interface's thread."""

import functools
import threading
from collections.abc import Callable
from typing import Any, TypeAlias

from qtpy.QtCore import QObject, QTimer, Signal  # type: ignore[attr-defined]

Progress: TypeAlias = Callable[[int, int], None]
Work: TypeAlias = Callable[[Progress], Any]
"""It passes its argument to Voxlane's jobs as ``progress=``."""


class _Cancelled(Exception):
    pass


class _Task(threading.Thread):
    """It touches nothing of Qt, and so may outlive the window."""

    def __init__(self, work: Work, then: Callable[[Any], object]) -> None:
        super().__init__(name="voxlane")
        self.work, self.then = work, then
        self.cancelled = threading.Event()
        self.percent = 0
        self.result: Any = None
        self.error: Exception | None = None

    def _progress(self, done: int, total: int) -> None:
        # Python waits for this thread before it exits.
        if self.cancelled.is_set() or not threading.main_thread().is_alive():
            raise _Cancelled
        self.percent = 100 * done // max(total, 1)

    def run(self) -> None:
        try:
            self.result = self.work(self._progress)
        except Exception as error:
            self.error = error


def _cancel(tasks: list[_Task], *_: object) -> None:
    del tasks[1:]
    for task in tasks:
        task.cancelled.set()


class Runner(QObject):
    """Does one piece of work at a time. A new one cancels the one before, whose result is dropped."""

    progressed = Signal(int)
    failed = Signal(str)
    ended = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._tasks: list[_Task] = []
        """The one that is running, and any that wait for it to stop."""
        self._timer = QTimer(self)
        self._timer.setInterval(15)
        self._timer.timeout.connect(self._poll)
        parent.destroyed.connect(functools.partial(_cancel, self._tasks))

    @property
    def is_busy(self) -> bool:
        return bool(self._tasks)

    def start(self, work: Work, then: Callable[[Any], object]) -> None:
        """``then`` gets the result, on the interface's thread."""
        self.cancel()
        self._tasks.append(_Task(work, then))
        if len(self._tasks) == 1:
            self._tasks[0].start()
            self._timer.start()

    def cancel(self) -> None:
        _cancel(self._tasks)

    def _poll(self) -> None:
        task = self._tasks[0]
        if task.is_alive():
            self.progressed.emit(task.percent)
            return
        del self._tasks[0]
        if self._tasks:
            self._tasks[0].start()
            return
        self._timer.stop()
        self.ended.emit()
        if task.cancelled.is_set():
            return
        if task.error is None:
            task.then(task.result)
        else:
            self.failed.emit(str(task.error) or repr(task.error))
