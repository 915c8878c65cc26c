from argparse import Namespace
from datetime import timedelta
from pathlib import Path

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from rich.console import Console

from core import clock
from core.management import base
from core.management.terminal import strip_control_characters
from core.phrases import UserError
from jobs.models import Job
from monitor import change_log, serializers, task_editing
from monitor.analytics import ranking
from monitor.ingest import reparsing, task_runs
from monitor.models import Task
from monitor.models.content import METRICS
from monitor.models.task import Mode, Period, Source, Trigger
from monitor.sources import files


class Command(base.Command):
    def declare(self) -> None:
        self.verb("list", self.list_tasks)
        verbs = [self.add, self.target, self.ingest, self.run, self.posts, self.comments, self.events, self.runs]
        verbs += [self.growth, self.reparse]
        parsers = {action.__name__: self.verb(action.__name__, action) for action in verbs}
        for parser in parsers.values():
            parser.add_argument("name", metavar="NAME")
        add = parsers["add"]
        add.add_argument("--platform", required=True, help=_("xhs, dy, or a name of your own"))
        add.add_argument("--mode", choices=Mode.values, default=Mode.CREATOR.value, help=_("what the targets are"))
        add.add_argument("--target", action="append", default=[], help=_("a link, share text or id; may be repeated"))
        source = add.add_mutually_exclusive_group()
        source.add_argument("--job", help=_("the job whose steps read the posts"))
        source.add_argument("--collector", action="store_true", help=_("run the server's collector command"))
        schedule = add.add_mutually_exclusive_group()
        schedule.add_argument("--every", metavar="6h")
        schedule.add_argument("--daily", metavar="09:00", nargs="+")
        schedule.add_argument("--weekly", metavar='"mon, thu 09:00"')
        add.add_argument(
            "--window", dest="window_size", type=base.positive, help=_("posts to collect and show for each creator")
        )
        add.add_argument("--comment-limit", type=int, help=_("comments to collect for each post"))
        add.add_argument("--timeout", type=base.positive, help=_("in seconds"))
        add.add_argument("--notify-new-posts", action="store_true")
        add.add_argument("--notify-changes", action="store_true", help=_("tell of new comments and growth"))
        add.add_argument("--no-notify-failures", dest="notify_failures", action="store_false")
        add.add_argument("--report", choices=Period.values)
        parsers["target"].add_argument("targets", metavar="TARGET", nargs="*")
        parsers["ingest"].add_argument("paths", metavar="PATH", nargs="+", type=Path)
        parsers["posts"].add_argument("--new", action="store_true", help=_("only those found in the last 7 days"))
        parsers["growth"].add_argument("--days", type=base.positive, default=7)
        parsers["growth"].add_argument("--metric", choices=METRICS, default="liked")
        parsers["events"].add_argument("--unread", action="store_true")
        parsers["events"].add_argument("--mark-read", action="store_true")

    @base.described(gettext_lazy("Add a task."))
    def add(self, options: Namespace) -> None:
        given = {name: value for name, value in vars(options).items() if value is not None}
        task = Task(**{name: given[name] for name in task_editing.SETTINGS if name in given and name != "job"})
        task.schedule = {kind: given[kind] for kind in ("every", "daily", "weekly") if kind in given}
        task.source = Source.JOB if options.job else Source.COLLECTOR if options.collector else Source.FILES
        task.job = Job.objects.get_by_name(options.job) if options.job else None
        task_editing.save(task, "\n".join(options.target))
        self.report(serializers.task(task), _("Added %(task)s.") % {"task": task})

    @base.described(gettext_lazy("List the tasks."))
    def list_tasks(self, options: Namespace) -> None:
        rows = map(serializers.task, Task.objects.select_related("job"))
        self.table(rows, "name", "platform", "source", "observed_to", "next_run_at", empty=_("There are no tasks."))

    @base.described(gettext_lazy("Add links, share texts or ids to a task, and list its targets."))
    def target(self, options: Namespace) -> None:
        task = Task.objects.get_by_name(options.name)
        task_editing.add_targets(task, "\n".join(options.targets))
        rows = task.targets.order_by("pk").values("key", "kind", "link", "raw", "label", "enabled")
        self.table(rows, "key", "kind", "label", "enabled", empty=_("There are no targets."))

    @base.described(gettext_lazy("Read jsonl, json, csv or xlsx files, or folders of them."))
    def ingest(self, options: Namespace) -> None:
        task = Task.objects.get_by_name(options.name)
        items = files.read(files.find(options.paths), task.platform)
        with Console(stderr=True).status(_("Reading")) as status:
            run = task_runs.ingest(
                task,
                items,
                Trigger.COMMAND,
                lambda count: status.update(_("Records: %(count)s") % {"count": f"{count:,}"}),
            )
        for fault in run.faults:
            self.stderr.write(strip_control_characters(str(fault)), style_func=str)
        if untold := run.fault_count - len(run.faults):
            self.stderr.write(_("More faults: %(untold)s.") % {"untold": untold}, style_func=str)
        if run.went_well or self.as_json:
            self.report(
                serializers.run(run),
                _(
                    "%(status)s. Posts: %(posts)s read, %(new_posts)s new. Comments: %(comments)s read, "
                    "%(new_comments)s new. Profiles: %(creators)s."
                )
                % {**vars(run), "status": run.get_status_display() + (_(" (baseline)") if run.is_baseline else "")},
            )
        if not run.went_well:
            raise UserError(run.reason)

    @base.described(gettext_lazy("Queue a run of the task's job or of the collector."))
    def run(self, options: Namespace) -> None:
        run = task_editing.run_now(Task.objects.get_by_name(options.name))
        self.report(serializers.run(run), _("Run %(run)s is %(status)s.") % {"run": run, "status": run.status})

    @base.described(gettext_lazy("List a task's posts, newest first."))
    def posts(self, options: Namespace) -> None:
        task = Task.objects.get_by_name(options.name)
        posts = task.posts.new(task) if options.new else task.posts.all()
        rows = serializers.posts(task, posts.newest_first().iterator())
        if not self.as_json:
            rows = (row | {"liked": "—" if row["liked"] is None else row["raw_liked"]} for row in rows)
        self.table(rows, "post_id", "published_at", "liked", "creator_name", "title", empty=_("There are no posts."))

    @base.described(gettext_lazy("List the posts that have grown, fastest first."))
    def growth(self, options: Namespace) -> None:
        task = Task.objects.get_by_name(options.name)
        since = clock.now() - timedelta(days=min(options.days, ranking.MOST_DAYS))
        rows = serializers.rises(ranking.fastest_posts(task, since, options.metric, ranking.MOST_WEIGHED))
        empty = _("No post is known to have grown in this period. It takes two readings to tell.")
        self.table(rows, "post_id", "growth", "hours", "title", empty=empty)

    @base.described(gettext_lazy("List a task's comments."))
    def comments(self, options: Namespace) -> None:
        rows = map(serializers.comment, Task.objects.get_by_name(options.name).comments.order_by("post_key", "key"))
        self.table(rows, "post_id", "comment_id", "published_at", "content", empty=_("There are no comments."))

    @base.described(gettext_lazy("List what has changed, oldest first."))
    def events(self, options: Namespace) -> None:
        events = Task.objects.get_by_name(options.name).events.order_by("pk")
        rows = [serializers.event(event) for event in (events.filter(is_read=False) if options.unread else events)]
        self.table(rows, "created_at", "type", "text", empty=_("Nothing has changed."))
        if options.mark_read and rows:
            change_log.mark_read(events, up_to=rows[-1]["id"])

    @base.described(gettext_lazy("List a task's runs, oldest first."))
    def runs(self, options: Namespace) -> None:
        rows = map(serializers.run, Task.objects.get_by_name(options.name).runs.order_by("pk"))
        self.table(rows, "id", "queued_at", "status", "posts", "new_posts", "reason", empty=_("There are no runs."))

    @base.described(gettext_lazy("Read the stored text of every count again."))
    def reparse(self, options: Namespace) -> None:
        changed = reparsing.reparse(Task.objects.get_by_name(options.name))
        self.report({"changed": changed}, _("Counts that changed: %(changed)s.") % {"changed": changed})
