"""The playground's server. It has one page and one WebSocket, and reads no file for either."""

import logging
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus

from websockets.exceptions import ConnectionClosed
from websockets.frames import CloseCode
from websockets.http11 import Request, Response
from websockets.sync.server import ServerConnection, serve

from .kernels import Kernels
from .page import playground_page
from .rows import UserTable
from .tab import Tab

MOST_TABS, LONGEST_REQUEST = 8, 1 << 16

# The library would report each connection that a browser opens in advance and never uses.
_QUIET = logging.Logger("websockets", logging.CRITICAL)


class Playground:
    """Everyone with an account on this machine can reach the port, so a tab gets the table only if
    its address ends in `query`, which is a secret. Other tabs get the ready sets."""

    def __init__(self, table: UserTable | None, listener: socket.socket, query: str) -> None:
        self.kernels = Kernels()
        self._table, self._page = table, playground_page()
        self._query = query
        self._listener = listener
        host, port = listener.getsockname()
        self._hosts = f"{host}:{port}", f"localhost:{port}"
        self._tabs: list[ServerConnection] = []

    @contextmanager
    def serving(self) -> Iterator[None]:
        """Within this, other threads answer. Training waits for someone to call `kernels.work`."""
        with serve(
            self._converse,
            sock=self._listener,
            process_request=self._respond,
            compression=None,
            max_size=LONGEST_REQUEST,
            open_timeout=1,
            close_timeout=1,
            ping_interval=None,  # A closed page closes its socket, and a sleeping one may wake.
            server_header=None,
            logger=_QUIET,
        ) as server:
            threading.Thread(target=server.serve_forever).start()
            yield

    def _respond(self, connection: ServerConnection, request: Request) -> Response | None:
        """None lets a WebSocket open."""
        if not self._is_allowed(request):
            return connection.respond(
                HTTPStatus.FORBIDDEN, f"Open http://{self._hosts[0]}/ instead.\n"
            )
        if _path(request) == "/socket":
            return None
        if _path(request) != "/":
            return connection.respond(HTTPStatus.NOT_FOUND, "There is no such page.\n")
        response = connection.respond(HTTPStatus.OK, self._page)
        del response.headers["Content-Type"]
        response.headers["Content-Type"] = "text/html; charset=utf-8"
        response.headers["Content-Security-Policy"] = "frame-ancestors 'none'"
        response.headers["Cache-Control"] = "no-store"
        return response

    def _is_allowed(self, request: Request) -> bool:
        """Another host name may be an attacker's, pointed at this machine. Another site may link to
        the page, which holds no data, and do nothing else."""
        hosts, origins = (request.headers.get_all(name) for name in ("Host", "Origin"))
        if len(hosts) != 1 or hosts[0] not in self._hosts:
            return False
        if origins or _path(request) == "/socket":
            return origins == [f"http://{hosts[0]}"]
        return request.headers.get_all("Sec-Fetch-Dest") in ([], ["document"])

    def _converse(self, connection: ServerConnection) -> None:
        if len(self._tabs) >= MOST_TABS:
            reason = f"The playground is open in {MOST_TABS} tabs, which is its limit. Close one."
            connection.close(CloseCode.TRY_AGAIN_LATER, reason)
            return
        self._tabs.append(connection)
        try:
            self._count_tabs()
            tab = Tab(self._table_for(connection), self.kernels)
            for message in connection:
                connection.send(tab.answer(message))
        except ConnectionClosed:
            pass
        except Exception:
            logging.getLogger(__name__).exception("The playground could not answer its page.")
            connection.close(
                CloseCode.INTERNAL_ERROR, "The playground failed. Its terminal says why."
            )
        finally:
            self._tabs.remove(connection)
            self._count_tabs()

    def _table_for(self, connection: ServerConnection) -> UserTable | None:
        assert connection.request
        asked, expected = connection.request.path, f"/socket{self._query}"
        if self._table is None or secrets.compare_digest(ascii(asked), ascii(expected)):
            return self._table
        connection.send('{"lacks_key": true}')
        return None

    def _count_tabs(self) -> None:
        for each in [*self._tabs]:
            with suppress(ConnectionClosed):
                each.send(f'{{"tabs": {len(self._tabs)}}}')


def _path(request: Request) -> str:
    return request.path.partition("?")[0]
