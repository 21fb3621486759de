"""Serves the page on the loopback address."""

from __future__ import annotations

import mimetypes
import os
import secrets
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles

from latentmap.editor.api import Api
from latentmap.editor.guard import LOOPBACK, Guard
from latentmap.editor.study_file import StudyFile
from latentmap.errors import LatentmapError

_PAGE = Path(__file__).parent / "page"
_SHUTDOWN_SECONDS = 1  # for answers that are under way


class Editor:
    """Listens from the moment it is made, and answers once `serve` is called.

    Args:
        study: The file to edit, which need not exist. None stands for a new one in the current folder.
        port: Where to listen; 0 for any free port.

    Attributes:
        address: What to open in a browser. It holds a secret token.
    """

    def __init__(self, study: Path | None, port: int) -> None:
        file = StudyFile(study)
        file.read()  # a folder, or a file that is not text, is refused before a browser opens
        self._api, self._token, self._socket = Api(file), secrets.token_urlsafe(24), _listening(port)
        self._port = self._socket.getsockname()[1]
        self.address = f"http://{LOOPBACK}:{self._port}/{self._token}/"

    def serve(self) -> None:
        """Answers the page until the process is interrupted."""
        mimetypes.add_type("text/javascript", ".js")  # Windows may say text/plain, which browsers refuse for modules
        routes = [*self._api.routes(), Mount("/", StaticFiles(directory=_PAGE, html=True))]
        app = Starlette(routes=[Mount(f"/{self._token}", routes=routes)], lifespan=self._lifespan)
        config = uvicorn.Config(
            Guard(app, self._port, self._token),
            log_level="warning",
            ws="none",
            proxy_headers=False,
            timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
        )
        uvicorn.Server(config).run(sockets=[self._socket])

    @asynccontextmanager
    async def _lifespan(self, app: Starlette) -> AsyncIterator[None]:
        self._api.start()
        try:
            yield
        finally:
            self._api.stop()


def _listening(port: int) -> socket.socket:
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise LatentmapError(f"cannot listen on port {port}: {reason}", "leave out --port, or name another") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # else each small answer waits 40 ms
    return listener
