import os
from argparse import Namespace

from core.management import base


class Command(base.Command):
    def declare(self) -> None:
        self.verb(None, self.serve)

    def serve(self, options: Namespace) -> None:
        from assistant import mcp_server

        mcp_server.serve_stdio(os.environ.get("AUTOCONTROL_API_KEY", "").strip())
