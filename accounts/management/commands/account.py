from argparse import Namespace
from typing import Any

from django.core.management.base import CommandError
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from accounts import lists, secret_columns, states
from accounts.models import AccountList
from accounts.sheets.command import SheetCommand
from core.management import base, terminal
from devices.models import Device


class Command(SheetCommand[AccountList]):
    metavar = "LIST"

    def declare(self) -> None:
        self.verb("lists", self.list_lists)
        parsers = self.declare_verbs(
            list=self.list_accounts, set=self.edit, columns=self.columns, rename=self.rename, delete=self.delete_list
        )
        parsers["import"].add_argument(
            "--secret", action="append", default=[], metavar="COLUMN", help=_("keep this column secret too")
        )
        parsers["set"].add_argument("keys", nargs="+", metavar="IDENTITY")
        parsers["set"].add_argument("--name", dest="display_name", metavar="NAME")
        parsers["set"].add_argument("--secret", metavar="COLUMN", help=_("ask for this secret cell"))
        for name in ("list", "set"):
            parsers[name].add_argument("--state", help="active, paused, signed_out, retired")
            parsers[name].add_argument("--owner")
            parsers[name].add_argument("--phone")
            parsers[name].add_argument("--value", action="append", default=[], metavar="COLUMN=TEXT")
        changes = parsers["columns"].add_mutually_exclusive_group()
        changes.add_argument("--secret", metavar="COLUMN", help=_("encrypt and hide this column, for good"))
        changes.add_argument("--remove", metavar="COLUMN", help=_("remove this column with its cells"))
        parsers["rename"].add_argument("new_name", metavar="NAME")

    def sheet(self, name: str, *, may_be_new: bool = False) -> AccountList:
        return lists.list_called(name) if may_be_new else AccountList.objects.get_by_name(name)

    def import_options(self, options: Namespace) -> dict[str, Any]:
        return super().import_options(options) | {"secret": options.secret}

    def delete(self, name: str) -> None:
        lists.delete(self.sheet(name))

    @base.described(gettext_lazy("Delete a list that no job uses."))
    def delete_list(self, options: Namespace) -> None:
        self.drop(options)

    @base.described(gettext_lazy("List the account lists."))
    def list_lists(self, options: Namespace) -> None:
        found = AccountList.objects.shared().with_size().order_by("name")
        rows = ({"name": each.name, "size": each.size, "jobs": each.job_names()} for each in found)
        self.table(rows, "name", "size", "jobs", empty=_("No account lists yet."))

    @base.described(gettext_lazy("List a list's accounts, or those that match."))
    def list_accounts(self, options: Namespace) -> None:
        account_list = self.sheet(options.name)
        found = account_list.current_rows()
        if options.state:
            found = found.filter(state=states.parse(options.state))
        if options.owner is not None:
            found = found.filter(owner=options.owner)
        if options.phone:
            found = found.filter(device=Device.objects.get_by_name(options.phone))
        for column, text in _cells(options).items():
            found = found.with_cell(account_list.get_plain_column(column), text)
        self.print_rows(account_list, found)

    @base.described(gettext_lazy("Change the state, owner, phone or cells of accounts."))
    def edit(self, options: Namespace) -> None:
        account_list, values = self.sheet(options.name), _cells(options)
        if options.secret:
            if not secret_columns.is_secret(account_list, options.secret):
                raise CommandError(_("“%(name)s” is not a secret column.") % {"name": options.secret})
            values[options.secret] = terminal.ask_secret(f"{options.secret}: ")
        own = {"state": options.state, "name": options.display_name, "owner": options.owner, "phone": options.phone}
        self.report_changes(lists.edit(account_list, options.keys, values=values, **own))

    @base.described(gettext_lazy("List the further columns, make one secret, or remove one."))
    def columns(self, options: Namespace) -> None:
        account_list = self.sheet(options.name)
        if options.secret:
            secret_columns.make_secret(account_list, options.secret)
        elif options.remove:
            lists.remove_column(account_list, options.remove)
        rows = ({"name": name, "secret": name in account_list.secret_columns} for name in account_list.all_columns)
        self.table(rows, "name", "secret", empty=_("No further columns."))

    @base.described(gettext_lazy("Rename a list. Its jobs go on using it."))
    def rename(self, options: Namespace) -> None:
        account_list = self.sheet(options.name)
        warnings = self.warn(lists.rename(account_list, options.new_name))
        self.report({"name": account_list.name, "warnings": warnings}, _("Renamed."))


def _cells(options: Namespace) -> dict[str, str]:
    if not all("=" in pair for pair in options.value):
        raise CommandError(_("Write --value as COLUMN=TEXT."))
    return dict(pair.split("=", 1) for pair in options.value)
