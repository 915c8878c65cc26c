from argparse import SUPPRESS, BooleanOptionalAction, Namespace

from django.conf import settings
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from core.management import base
from core.management.terminal import ask_secret
from notify import channels, owners
from notify.events import events
from notify.models import Channel

LOG_LENGTH = 50


class Command(base.Command):
    def declare(self) -> None:
        for name, action in (("add", self.add), ("set", self.set)):
            parser = self.verb(name, action)
            parser.argument_default = SUPPRESS
            parser.add_argument("name")
            parser.add_argument("--service", choices=Channel.Service.values, required=name == "add")
            parser.add_argument(
                "--url", required=name == "add", help=_("'-' asks, which keeps it out of shell history")
            )
            parser.add_argument("--secret", help=_("the signing secret; '-' asks"))
            parser.add_argument("--keyword", help=_("put in every message"))
            parser.add_argument("--language", choices=dict(settings.LANGUAGES))
            parser.add_argument("--events", nargs="*", metavar="EVENT", help=_("only these; a new channel gets all"))
            parser.add_argument(
                "--owners", nargs="*", metavar="OWNER", help=_("only what concerns their accounts; none for everything")
            )
            parser.add_argument("--enabled", action=BooleanOptionalAction)
        for name, action in (("test", self.test), ("log", self.log), ("remove", self.remove)):
            self.verb(name, action).add_argument("name")
        self.verb("list", self.list)
        self.verb("events", self.events)

    @base.described(gettext_lazy("Add a channel."))
    def add(self, options: Namespace) -> None:
        self._save(Channel(name=options.name), options)

    @base.described(gettext_lazy("Change a channel."))
    def set(self, options: Namespace) -> None:
        self._save(Channel.objects.get_by_name(options.name), options)

    @base.described(gettext_lazy("Send a test message now. If it gets through, a halted channel resumes."))
    def test(self, options: Namespace) -> None:
        channels.send_test(Channel.objects.get_by_name(options.name))
        self.report({"sent": True}, _("The service took the test message."))

    @base.described(gettext_lazy("Show a channel's latest messages."))
    def log(self, options: Namespace) -> None:
        latest = Channel.objects.get_by_name(options.name).messages.order_by("-pk")[:LOG_LENGTH]
        rows = map(channels.describe_message, latest)
        self.table(rows, "created_at", "state", "attempts", "subject", "error", empty=_("Nothing has been sent yet."))

    @base.described(gettext_lazy("Delete a channel with its delivery log."))
    def remove(self, options: Namespace) -> None:
        channel = Channel.objects.get_by_name(options.name)
        if self.confirm(_("Delete the channel %(channel)s and its delivery log?") % {"channel": channel}) is False:
            return self.report({"removed": False}, _("Kept."))
        channels.remove(channel)
        return self.report({"removed": True}, _("Removed %(channel)s.") % {"channel": channel})

    @base.described(gettext_lazy("List the channels."))
    def list(self, options: Namespace) -> None:
        rows = map(channels.describe, Channel.objects.all())
        self.table(rows, "name", "service", "owners", "state", "waiting", "error", empty=_("There are no channels."))

    @base.described(gettext_lazy("List the events that a channel can choose."))
    def events(self, options: Namespace) -> None:
        rows = ({"name": e.name, "severity": e.severity, "label": str(e.label)} for e in events.values())
        self.table(rows, "name", "severity", "label", empty=_("There are no events."))

    def _save(self, channel: Channel, options: Namespace) -> None:
        for field in ("service", "keyword", "language", "owners", "enabled"):
            if field in options:
                setattr(channel, field, getattr(options, field))
        for field in ("url", "secret"):
            if field in options:
                given = getattr(options, field)
                setattr(channel, field, (ask_secret(f"{field}: ") if given == "-" else given).strip())
        if "events" in options:
            channels.mute_all_but(channel, options.events)
        channels.save(channel)
        self.warn(filter(None, [owners.unknown_warning(channel.owners)]))
        self.report(
            channels.describe(channel),
            _("Saved %(channel)s. Try it with: channel test %(channel)s") % {"channel": channel},
        )
