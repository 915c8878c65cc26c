from argparse import Namespace

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from core.access import apikeys
from core.management import base
from core.models import ApiKey, Scope


class Command(base.Command):
    def declare(self) -> None:
        create = self.verb("create", self.create)
        create.add_argument("name")
        create.add_argument("--scope", nargs="+", action="extend", required=True, choices=Scope.values)
        create.add_argument("--days", type=int, help=_("expire after this many days (default: never)"))
        self.verb("list", self.list)
        self.verb("revoke", self.revoke).add_argument("name")

    @base.described(gettext_lazy("Make a key and print it, this once."))
    def create(self, options: Namespace) -> None:
        key, token = apikeys.create(options.name, options.scope, days=options.days)
        self.report({**_describe(key), "key": token}, token)

    @base.described(gettext_lazy("List the keys."))
    def list(self, options: Namespace) -> None:
        rows = map(_describe, ApiKey.objects.select_related("owner"))
        self.table(rows, "name", "prefix", "scopes", "state", empty=_("No keys. Make one with: apikey create NAME"))

    @base.described(gettext_lazy("Make a key useless for good."))
    def revoke(self, options: Namespace) -> None:
        apikeys.revoke(apikeys.get_by_name(options.name))
        self.report({"revoked": options.name}, _("Revoked %(name)s.") % {"name": options.name})


def _describe(key: ApiKey) -> dict[str, object]:
    plain = ["name", "prefix", "scopes", "created_at", "expires_at", "last_used_at"]
    owner = key.owner.get_username() if key.owner else None
    return {name: getattr(key, name) for name in plain} | {"owner": owner, "state": apikeys.state(key)}
