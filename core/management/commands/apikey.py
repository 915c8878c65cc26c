from argparse import Namespace

from django.utils.translation import gettext as _

from core.access import apikeys
from core.management import base
from core.models import ApiKey, Scope


class Command(base.Command):
    help = "Make and revoke keys for the REST API."

    def declare(self) -> None:
        create = self.verb("create", self.create)
        create.add_argument("name")
        create.add_argument("--scope", nargs="+", action="extend", required=True, choices=Scope.values)
        create.add_argument("--days", type=int, help="expire after this many days (default: never)")
        self.verb("list", self.list)
        self.verb("revoke", self.revoke).add_argument("name")

    def create(self, options: Namespace) -> None:
        """Make a key and print it, this once."""
        key, token = apikeys.create(options.name, options.scope, days=options.days)
        self.report({**_describe(key), "key": token}, token)

    def list(self, options: Namespace) -> None:
        """List the keys."""
        rows = map(_describe, ApiKey.objects.select_related("owner"))
        self.table(rows, "name", "prefix", "scopes", "state", empty="No keys. Make one with: apikey create NAME")

    def revoke(self, options: Namespace) -> None:
        """Make a key useless for good."""
        apikeys.revoke(apikeys.named(options.name))
        self.report({"revoked": options.name}, _("Revoked %(name)s.") % {"name": options.name})


def _describe(key: ApiKey) -> dict[str, object]:
    plain = ["name", "prefix", "scopes", "created_at", "expires_at", "last_used_at"]
    owner = key.owner.get_username() if key.owner else None
    return {name: getattr(key, name) for name in plain} | {"owner": owner, "state": apikeys.state(key)}
