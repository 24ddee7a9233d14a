"""MLflow's own server on a database, for one client, so that the engine's one uploader serves `sqlite:///` too.

It reads a token and the database's address, prints its loopback port or an error, and ends when its input does.
"""

import os
import secrets
import socket
import sys
import threading
from typing import Any


def main() -> None:
    token, uri = (sys.stdin.buffer.readline().decode().strip() for _ in range(2))
    announcement, sys.stdout = sys.stdout, sys.stderr
    threading.Thread(target=_end_with_input, daemon=True).start()
    os.environ.update(MLFLOW_LOGGING_LEVEL="WARNING", MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false")
    try:
        import uvicorn
        from mlflow.server import handlers
        from mlflow.server.fastapi_app import create_fastapi_app

        handlers.initialize_backend_stores(uri, uri, os.path.abspath("mlruns"))
        app = create_fastapi_app()
    except Exception as error:
        print(f"{type(error).__name__}: {error}".replace(uri, "URI").partition("\n")[0], file=announcement, flush=True)
        os._exit(1)

    async def guarded(scope: Any, receive: Any, send: Any) -> None:
        if secrets.compare_digest(dict(scope["headers"]).get(b"authorization", b""), f"Bearer {token}".encode()):
            await app(scope, receive, send)
        else:
            await send({"type": "http.response.start", "status": 401})
            await send({"type": "http.response.body"})

    listener = socket.create_server(("127.0.0.1", 0))
    # Connections inherit this. Without it, each reply waits for the client's delayed acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(listener.getsockname()[1], file=announcement, flush=True)
    # The app's start-up would tidy the user's containers and files as if it were their real server.
    uvicorn.Server(uvicorn.Config(guarded, lifespan="off", ws="none", log_level="error")).run([listener])


def _end_with_input() -> None:
    os.read(0, 1)
    os._exit(0)
