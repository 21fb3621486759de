"""Runs slow answers in other processes, so that they never hold up an edit, and can be stopped."""

from __future__ import annotations

import asyncio
import multiprocessing
import signal
import time
import traceback
from collections.abc import Awaitable, Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from latentmap.editor.answers import warm_up
from latentmap.errors import LatentmapError

Answer = TypeVar("Answer")

_CHECK_SECONDS = 0.1  # between looks at whether the page still waits
_RESTART_SECONDS = 1.0  # about what a new process costs: an unwanted answer that is quicker than this may finish


class Abandoned(Exception):
    """The page no longer waits for this answer."""


class Worker:
    """One process, which answers one question at a time. It starts when it is first needed."""

    def __init__(self) -> None:
        self._turn = asyncio.Lock()
        self._running: tuple[multiprocessing.process.BaseProcess, Connection] | None = None

    async def ask(self, question: Callable[[], Answer], is_abandoned: Callable[[], Awaitable[bool]]) -> Answer:
        """What `question` returns or raises. It is dropped once `is_abandoned` says so."""
        async with self._turn:
            if await is_abandoned():
                raise Abandoned
            try:
                answer: Answer | LatentmapError = await self._exchange(question, is_abandoned)
            except (EOFError, OSError):
                self.stop()
                raise LatentmapError("the engine stopped, perhaps for lack of memory", "try a smaller study") from None
        if isinstance(answer, LatentmapError):
            raise answer
        return answer

    def start(self) -> Connection:
        """Starts the process unless it runs, and gives the way to it."""
        if self._running is None:
            context = multiprocessing.get_context("spawn")
            ours, theirs = context.Pipe()
            process = context.Process(target=_answer_until_closed, args=[theirs], daemon=True)
            process.start()
            theirs.close()
            self._running = process, ours
        return self._running[1]

    def stop(self) -> None:
        if self._running:
            (process, connection), self._running = self._running, None
            process.kill()
            process.join()
            connection.close()

    async def _exchange(self, question: Callable[[], Any], is_abandoned: Callable[[], Awaitable[bool]]) -> Any:
        connection, started = self.start(), time.monotonic()
        await asyncio.to_thread(connection.send, question)
        while not await asyncio.to_thread(connection.poll, _CHECK_SECONDS):
            if time.monotonic() - started > _RESTART_SECONDS and await is_abandoned():
                self.stop()
                self.start()
                raise Abandoned
        return connection.recv()


def _answer_until_closed(connection: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is for the server, which then stops this process
    warm_up()
    with suppress(EOFError, OSError):
        while True:
            connection.send(_outcome(connection.recv()))


def _outcome(question: Callable[[], Any]) -> Any:
    try:
        return question()
    except LatentmapError as error:
        return error
    except Exception as error:
        return reported(error)


def reported(fault: Exception) -> LatentmapError:
    """Prints the `fault` of ours that is being handled. It must cost the user one answer, and not the editor."""
    traceback.print_exc()
    return LatentmapError(f"latentmap failed: {fault!r}", "please report this, with what the terminal shows")
