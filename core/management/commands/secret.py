from argparse import Namespace

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from core.encrypted import LONGEST
from core.management import base
from core.management.terminal import ask_secret
from core.models import Secret
from core.monitoring import diagnosis
from core.secrets import keyring, vault


def read_secret() -> str:
    return ask_secret(_("Value: "), characters=LONGEST + 3)


class Command(base.Command):
    def declare(self) -> None:
        self.verb("set", self.set).add_argument("name")
        self.verb("list", self.list)
        delete = self.verb("delete", self.delete)
        delete.add_argument("name")
        delete.add_argument("--force", action="store_true", help=_("delete it even if it is in use"))
        self.verb("rotate", self.rotate).add_argument(
            "--drop-old-keys", action="store_true", help=_("also delete the old keys, which older backups need")
        )
        self.verb("new-key", self.new_key)

    @base.described(
        gettext_lazy(
            "Store a secret. Its value is asked for, or read from standard input, to keep it out of shell history."
        )
    )
    def set(self, options: Namespace) -> None:
        secret = vault.store(options.name, read_secret())
        self.warn(filter(None, [diagnosis.key_problem()]))
        self.report({"name": secret.name}, _("Stored %(name)s.") % {"name": secret.name})

    @base.described(gettext_lazy("List the secrets, without their values."))
    def list(self, options: Namespace) -> None:
        rows = ({"name": s.name, "value": str(s.value), "note": s.note} for s in Secret.objects.all())
        self.table(rows, "name", "value", "note", empty=_("No secrets. Add one with: secret set NAME"))

    @base.described(gettext_lazy("Delete a secret."))
    def delete(self, options: Namespace) -> None:
        question = _("Delete the secret %(name)s?") % {"name": options.name}
        answer = self.confirm(f"{vault.usage(options.name)} {question}".lstrip())
        if answer is not False:
            vault.delete(options.name, force=options.force or bool(answer))
            self.report({"deleted": options.name}, _("Deleted %(name)s.") % {"name": options.name})

    @base.described(
        gettext_lazy(
            "Encrypt every secret with a new key or, where the keys are in the environment, with the first of those."
        )
    )
    def rotate(self, options: Namespace) -> None:
        count = vault.rotate(drop_old_keys=options.drop_old_keys)
        self.report({"encrypted": count}, _("Secrets encrypted again: %(count)s") % {"count": count})

    @base.described(gettext_lazy("Print a fresh key for AUTOCONTROL_ENCRYPTION_KEYS. Nothing is changed."))
    def new_key(self, options: Namespace) -> None:
        key = keyring.generate_key()
        self.report({"key": key}, key)
