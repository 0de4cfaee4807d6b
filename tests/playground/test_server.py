"""Who may talk to the playground, and how it starts and ends."""

import http.client
import importlib
import json
import os
import re
import signal
import socket
import subprocess
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

import pytest
from command import PENGUINS, refusal, start
from served import served, table
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from deltarule.playground.server import MOST_TABS


@pytest.fixture(scope="module")
def address():
    with served(table(PENGUINS, target="species")) as address:
        yield address


def get(address, path="/", **headers):
    with closing(http.client.HTTPConnection(urlsplit(address).netloc, timeout=10)) as connection:
        connection.request(
            "GET", path, headers={k.replace("_", "-"): v for k, v in headers.items()}
        )
        response = connection.getresponse()
        return response.status, response.read().decode(), response.headers


def tab_at(address, origin=...):
    site, _, query = address.rpartition("/")
    origin = site if origin is ... else origin
    return connect(f"ws{site[4:]}/socket{query}", origin=origin, proxy=None)


def ask(tab, **request):
    tab.send(json.dumps(request))
    return next(reply for reply in map(json.loads, tab) if "frame" in reply)


def test_there_is_one_page_and_it_holds_nothing_of_the_table(address):
    status, page, headers = get(address)
    assert (status, headers["Content-Security-Policy"]) == (200, "frame-ancestors 'none'")
    assert "Adelie" not in page
    assert "penguins" not in page
    for path in (
        "/examples/penguins.csv",
        "/../pyproject.toml",
        f"/{PENGUINS}",
        "/playground/page.css",
    ):
        assert get(address, path)[0] == 404


def test_other_host_names_and_other_sites_are_refused(address):
    port = urlsplit(address).port
    assert get(address, Host=f"localhost:{port}")[0] == 200
    assert get(address, Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="document")[0] == 200  # A link.
    for headers in (
        {"Host": f"example.test:{port}"},
        {"Host": f"localhost.example.test:{port}"},
        {"Origin": "http://example.test"},
        {"Sec_Fetch_Site": "cross-site", "Sec_Fetch_Dest": "script"},
    ):
        assert get(address, **headers)[0] == 403
    for origin in "http://example.test", f"http://127.0.0.1:{port + 1}", "null", None:
        with pytest.raises(InvalidStatus, match="403"), tab_at(address, origin):
            pass


def test_only_a_tab_with_the_key_gets_the_table(address):
    with tab_at(address) as tab:
        assert "Adelie" in str(ask(tab, do="open", address=""))
    for query in "", "?key=", "?key=secre":
        with tab_at(address.partition("?")[0] + query) as tab:
            assert ask(tab, do="open", address="")["setup"]["values"]["data"] == "moons"
            reply = ask(tab, do="open", address="#data=table")
            assert "is for a table" in reply["problem"]
            assert "penguins" not in str(reply)


def test_tabs_train_apart_and_are_limited(address):
    with ExitStack() as stack:
        tabs = []
        for _ in range(MOST_TABS):
            tabs.append(stack.enter_context(tab_at(address)))
            ask(tabs[-1], do="wait")
        while not ask(tabs[0], do="train", steps=2)["frame"]["steps"]:
            pass
        assert ask(tabs[1], do="wait")["frame"]["steps"] == 0
        assert ask(tabs[0], do="wait")["frame"]["steps"] == 2  # Nothing trains unasked.
        with pytest.raises(ConnectionClosed, match="its limit"), tab_at(address) as extra:
            extra.recv()


def test_a_long_request_is_refused(address):
    with tab_at(address) as tab:
        tab.send(json.dumps({"do": "open", "address": "x" * 100_000}))
        with pytest.raises(ConnectionClosed, match="too big"):
            list(tab)


def test_the_command_opens_a_browser_on_loopback_and_ctrl_c_ends_it_cleanly(tmp_path):
    environment = os.environ | {"BROWSER": "echo opened %s"}
    arguments = "playground", PENGUINS, "--port", 0
    with start(*arguments, stdout=subprocess.PIPE, env=environment) as process:
        try:
            address = process.stdout.readline().split()[-1]
            assert re.fullmatch(r"http://127.0.0.1:\d+/\?key=\w{32}", address)
            assert process.stdout.readline() == f"opened {address}\n"
            with (
                socket.create_connection(("127.0.0.1", urlsplit(address).port)),
                tab_at(address) as tab,
            ):
                assert ask(tab, do="train", steps=1000)["frame"]
                process.send_signal(signal.SIGINT)
                assert process.wait(30) == 0
            said = process.stderr.read()
        finally:
            process.kill()
    assert said.endswith("The playground has stopped.\n")
    assert "Traceback" not in said


def test_a_busy_port_is_refused_if_it_was_asked_for_and_else_avoided(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        assert "already in use. Give another --port" in refusal("playground", "--port", port)
        command = importlib.import_module("deltarule.cli.playground")
        monkeypatch.setattr(command, "USUAL_PORT", port)
        with command._listening(None) as listener:
            assert listener.getsockname()[0] == "127.0.0.1"
            assert listener.getsockname()[1] != port
