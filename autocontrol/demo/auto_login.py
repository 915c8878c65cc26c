"""Log one browser in to the demo, without giving the panel itself any way past its login page."""

import secrets
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from django.conf import settings
from django.contrib.auth.models import User
from django.test import Client

from autocontrol.serving.address import LOOPBACK


def create_login_link(user: User, destination: str) -> str:
    """Return a link that logs in once. Browsers share a host's cookies between its ports, so another can set them."""
    client = Client()
    client.force_login(user, backend="django.contrib.auth.backends.ModelBackend")
    cookie = f"{settings.SESSION_COOKIE_NAME}={client.session.session_key}; Path=/; HttpOnly; SameSite=Lax"
    path, used = f"/{secrets.token_urlsafe()}", threading.Event()

    class Handler(BaseHTTPRequestHandler):
        timeout = 2

        def do_GET(self) -> None:
            self.send_response(302)
            if secrets.compare_digest(self.path.encode(), path.encode()) and not used.is_set():
                used.set()
                self.send_header("Set-Cookie", cookie)
            self.send_header("Location", destination)
            self.end_headers()

        def log_message(self, *_arguments: object) -> None:
            """Log nothing: the path is a credential."""

    server = HTTPServer((LOOPBACK, 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://{LOOPBACK}:{server.server_port}{path}"
