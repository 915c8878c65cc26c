"""Bring back the counts that a blank reading replaced, or that a reading dated in the future hid."""

from datetime import timedelta

from django.db import migrations
from django.db.models import F, Max, OuterRef, Subquery
from django.db.models.functions import Coalesce
from django.utils import timezone

METRICS = ["liked", "commented", "saved", "shared", "viewed"]


def restore(apps, schema_editor):
    names = ["Task", "TaskRun", "Post", "Snapshot", "Comment", "Creator", "CreatorSnapshot"]
    alias = schema_editor.connection.alias
    tasks, runs, posts, snapshots, comments, creators, profiles = (
        apps.get_model("monitor", name).objects.using(alias) for name in names
    )
    now = timezone.now()
    future = {"observed_at__gt": now + timedelta(minutes=5)}

    # No reading was taken later than the run that brought it. The microseconds keep the times of a run apart.
    for readings in (snapshots, profiles):
        for number, reading in enumerate(readings.filter(**future).order_by("observed_at"), 1):
            brought_at = runs.filter(pk=reading.run_id).values_list("queued_at", flat=True).first() or now
            readings.filter(pk=reading.pk).update(observed_at=brought_at + timedelta(microseconds=number))
    hidden = list(posts.filter(**future))
    for post in hidden:
        history = list(snapshots.filter(post=post).order_by("observed_at").values_list("observed_at", "raw_liked"))
        post.first_seen_at, post.observed_at = (history[0][0], history[-1][0]) if history else (now, now)
        lines = (f"{moment.timestamp() * 1000:013.0f} {' '.join(raw.split())}" for moment, raw in history[-14:])
        post.trail = "\n".join(lines)
        for metric in METRICS:
            setattr(post, metric, None)
        post.save()
    comments.filter(first_seen_at__gt=now).update(first_seen_at=now)
    for rows in (comments, creators):
        rows.filter(**future).update(observed_at=now)
    for task in tasks.filter(observed_to__gt=future["observed_at__gt"]):
        task.observed_to = posts.filter(task=task).aggregate(last=Max("observed_at"))["last"] or now
        task.save()

    for metric in METRICS:
        known = snapshots.filter(post=OuterRef("pk"), **{f"{metric}__isnull": False}).order_by("-observed_at")
        columns = {name: Coalesce(Subquery(known.values(name)[:1]), F(name)) for name in (metric, f"raw_{metric}")}
        posts.filter(**{metric: None}).update(**columns)


class Migration(migrations.Migration):
    dependencies = [("monitor", "0003_unreadable_counts")]

    operations = [migrations.RunPython(restore, migrations.RunPython.noop)]
