"""Read and set aliases and tags."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from django.db import transaction

from core.access import audit
from core.phrases import UserError, phrase
from monitor.models import Alias, Creator, Post, Tag, Tagging
from monitor.models.task import Mode

LONGEST_ALIAS = 128


def aliases(platform: str, kind: Mode, keys: Iterable[str]) -> dict[str, str]:
    return dict(Alias.objects.filter(platform=platform, kind=kind, key__in=list(keys)).values_list("key", "text"))


def tags(platform: str, post_keys: Iterable[str]) -> dict[str, list[Tag]]:
    found = defaultdict(list)
    taggings = Tagging.objects.filter(platform=platform, post_key__in=list(post_keys)).select_related("tag")
    for tagging in taggings.order_by("tag__position", "tag"):
        found[tagging.post_key].append(tagging.tag)
    return found


@transaction.atomic
def set_alias(subject: Post | Creator, text: str) -> None:
    """Set the alias, or remove it if `text` is empty."""
    text, kind = text.strip(), Mode.POST if isinstance(subject, Post) else Mode.CREATOR
    if len(text) > LONGEST_ALIAS:
        raise UserError(phrase("An alias has up to %(limit)s characters.", limit=LONGEST_ALIAS))
    which: dict[str, Any] = {"platform": subject.task.platform, "kind": kind, "key": subject.key}
    before = aliases(subject.task.platform, kind, [subject.key]).get(subject.key, "")
    if text == before:
        return
    if text:
        Alias.objects.update_or_create(**which, defaults={"text": text})
    else:
        Alias.objects.filter(**which).delete()
    audit.record(phrase("Changed an alias"), subject, before, text)


@transaction.atomic
def set_tags(post: Post, names: Iterable[str]) -> None:
    names = set(names)
    wanted = {tag.name: tag for tag in Tag.objects.filter(name__in=names)}
    if unknown := names - wanted.keys():
        raise UserError(phrase("There is no tag “%(name)s”. Add it under Tags first.", name=min(unknown)))
    which = {"platform": post.task.platform, "post_key": post.key}
    before = {tag.name for tag in tags(post.task.platform, [post.key])[post.key]}
    if before != names:
        Tagging.objects.filter(**which).exclude(tag__in=wanted.values()).delete()
        Tagging.objects.bulk_create([Tagging(**which, tag=tag) for tag in wanted.values()], ignore_conflicts=True)
        audit.record(phrase("Changed a post's tags"), post, sorted(before), sorted(names))
