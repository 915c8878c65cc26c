from argparse import Namespace

from django.utils.translation import gettext as _

from core.encrypted import LONGEST
from core.management import base
from core.management.terminal import ask_secret
from core.monitoring import diagnosis
from core.secrets import keyring, vault


def read_secret() -> str:
    return ask_secret(_("Value: "), characters=LONGEST + 3)


class Command(base.Command):
    help = "Keep the passwords, PINs and tokens that jobs refer to by name."

    def declare(self) -> None:
        self.verb("set", self.set).add_argument("name")
        self.verb("list", self.list)
        self.verb("delete", self.delete).add_argument("name")
        self.verb("rotate", self.rotate).add_argument(
            "--drop-old-keys", action="store_true", help="also delete the old keys, which older backups need"
        )
        self.verb("new-key", self.new_key)

    def set(self, options: Namespace) -> None:
        """Store a secret. Its value is asked for, or read from standard input, to keep it out of shell history."""
        secret = vault.store(options.name, read_secret())
        self.warn(filter(None, [diagnosis.key_problem()]))
        self.report({"name": secret.name}, _("Stored %(name)s.") % {"name": secret.name})

    def list(self, options: Namespace) -> None:
        """List the secrets, without their values."""
        rows = ({"name": s.name, "value": str(s.value), "note": s.note} for s in vault.Secret.objects.all())
        self.table(rows, "name", "value", "note", empty="No secrets. Add one with: secret set NAME")

    def delete(self, options: Namespace) -> None:
        """Delete a secret."""
        if self.confirm(_("Delete the secret %(name)s?") % {"name": options.name}) is not False:
            vault.delete(options.name)
            self.report({"deleted": options.name}, _("Deleted %(name)s.") % {"name": options.name})

    def rotate(self, options: Namespace) -> None:
        """Encrypt every secret with a new key or, where the keys are in the environment, with the first of those."""
        count = vault.rotate(drop_old_keys=options.drop_old_keys)
        self.report({"encrypted": count}, _("Secrets encrypted again: %(count)s") % {"count": count})

    def new_key(self, options: Namespace) -> None:
        """Print a fresh key for AUTOCONTROL_ENCRYPTION_KEYS. Nothing is changed."""
        key = keyring.generate_key()
        self.report({"key": key}, key)
