"""The process of a local Prefect server. It ends when its standard input closes, so it never outlives us."""

import gc
import socket
import sys
import threading

import uvicorn
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.types import ASGIApp


def _app(temporary: bool) -> ASGIApp:
    if temporary:
        from deployments import temporary_app

        return temporary_app.create()
    from deployments import lasting_app

    return lasting_app.create()


def _serve(listener: socket.socket, temporary: bool) -> None:
    # What start-up allocates lives until exit, so searching it for garbage only costs time.
    gc.disable()
    app = _app(temporary)
    gc.freeze()
    gc.enable()
    config = uvicorn.Config(
        # A web page can point its own name at 127.0.0.1, and would then count as the same origin.
        TrustedHostMiddleware(app, ["127.0.0.1", "localhost"], www_redirect=False),
        log_level="error",
        access_log=False,
        proxy_headers=False,
        # Longer than a client keeps an idle connection, or the two race to close it.
        timeout_keep_alive=30,
        timeout_graceful_shutdown=1,
    )
    server = uvicorn.Server(config)

    def stop_with_parent() -> None:
        sys.stdin.read()
        server.should_exit = True

    threading.Thread(target=stop_with_parent, daemon=True).start()
    server.run([listener])


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])), "--temporary" in sys.argv)
