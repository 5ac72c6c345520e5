"""Starts the app on a port."""

import re
import signal
import socket
import sys
from pathlib import Path

import uvicorn

from stationcast import store
from stationcast.core.calendar import Freq
from stationcast.core.errors import InputError
from stationcast.web import app
from stationcast.web.guard import LOOPBACK


def serve(
    source: str | None,
    *,
    host: str,
    port: int,
    token: str | None,
    upload_megabytes: int,
    create: bool,
    model: str | None,
    freq: Freq | None,
) -> None:
    """Serve until interrupted. The address is printed once connections are taken."""
    if host not in LOOPBACK and not token:
        raise InputError(
            f"Anyone who can reach {host} could use the server. Set STATIONCAST_TOKEN, or give --token."
        )
    if token and not re.fullmatch(r"[A-Za-z0-9._~+/=-]{16,}", token):
        raise InputError("A token needs 16 or more letters, digits or the signs . _ ~ + / = -.")
    if create and not source:
        raise InputError("--create makes a store. Name its folder.")
    has_store = create or store.is_store(source)
    if source and not has_store and not Path(source).exists():
        raise InputError(f"{source}: there is no such file or folder. To start a store there, add --create.")
    if (model or freq) and not has_store:
        raise InputError("--model and --freq set a store's forecasts. For a file, choose them on the page.")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Try another --port."
        ) from error
    # Connections inherit this. Without it, an answer in two parts waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    live = None
    if source and has_store:
        from stationcast.api.streaming import schedule
        from stationcast.web.live import Live

        live = Live(source, schedule(model=model, freq=freq))
    served = app.create(source, live, token, upload_megabytes * 1_000_000)
    # Uvicorn sends the signal again once it has stopped. A plain exit then also ends the worker processes.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    name = f"[{host}]" if ":" in host else host
    print(f"stationcast is at http://{name}:{listener.getsockname()[1]}/  (Ctrl+C stops it)", flush=True)
    uvicorn.Server(uvicorn.Config(served, log_level="warning", ws="none")).run([listener])
