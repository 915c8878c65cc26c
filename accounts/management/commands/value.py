from argparse import SUPPRESS, Namespace
from pathlib import Path

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from accounts.models import AccountList
from accounts.values import recording, tables
from core.management import base
from core.tabular import table_writer


class Command(base.Command):
    def declare(self) -> None:
        verbs = {
            "list": self.list,
            "history": self.history,
            "export": self.export,
            "threshold": self.threshold,
            "delete": self.delete,
        }
        parsers = {name: self.verb(name, action) for name, action in verbs.items()}
        for parser in parsers.values():
            parser.add_argument("list", metavar="LIST")
        parsers["list"].add_argument("account", metavar="ACCOUNT", nargs="?", default="")
        parsers["history"].add_argument("account", metavar="ACCOUNT")
        parsers["export"].add_argument("file", metavar="FILE", type=Path)
        parsers["export"].add_argument("--history", action="store_true", help=_("a row for each day"))
        for name in ("threshold", "delete"):
            parsers[name].add_argument("name", metavar="NAME")
        for side in ("--above", "--below"):
            parsers["threshold"].add_argument(
                side, metavar="NUMBER", default=SUPPRESS, help=_("an empty value lifts it")
            )

    @base.described(gettext_lazy("List the latest values, with the change since the day before."))
    def list(self, options: Namespace) -> None:
        accounts = tables.accounts_of(AccountList.objects.get_by_name(options.list), options.account)
        latest = tables.latest(accounts)
        rows = (
            {"account": account.identity, "name": name} | tables.value_data(value)
            for account in accounts
            for name, value in latest[account.pk].items()
        )
        self.table(rows, "account", "name", "value", "change", "recorded_at", empty=_("Nothing has been recorded."))

    @base.described(gettext_lazy("Show one account's values, day by day."))
    def history(self, options: Namespace) -> None:
        account = AccountList.objects.get_by_name(options.list).get_account(options.account)
        rows = map(tables.day_data, tables.history([account]).order_by("value", "day"))
        self.table(rows, "name", "day", "value", empty=_("Nothing has been recorded."))

    @base.described(gettext_lazy("Save the values as Excel or CSV, by the file's ending."))
    def export(self, options: Namespace) -> None:
        account_list = AccountList.objects.get_by_name(options.list)
        accounts = account_list.current_rows()
        export = tables.export_history(accounts) if options.history else tables.export_latest(account_list, accounts)
        table_writer.save(options.file, *export)
        self.report({"file": str(options.file)}, _("Saved %(file)s.") % {"file": options.file})

    @base.described(gettext_lazy("Show or change the thresholds at which a value is alerted."))
    def threshold(self, options: Namespace) -> None:
        account_list = AccountList.objects.get_by_name(options.list)
        if given := {side: getattr(options, side) for side in ("above", "below") if side in options}:
            column = recording.set_thresholds(account_list, options.name, **given)
        else:
            column = recording.get_column(account_list, options.name)
        self.table([{"name": column.name} | column.thresholds], "name", "above", "below", empty="")

    @base.described(gettext_lazy("Delete one value of every account, with its history."))
    def delete(self, options: Namespace) -> None:
        account_list = AccountList.objects.get_by_name(options.list)
        if self.confirm(_("Delete this value of every account, with its history?")) is False:
            return self.report({"deleted": False}, _("Kept."))
        recording.delete_column(account_list, options.name)
        return self.report({"deleted": True}, _("The value was deleted."))
