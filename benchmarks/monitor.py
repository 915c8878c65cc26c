"""Ingest beside a row-by-row `update_or_create`, memory as a file grows, and the pages over many snapshots.

Times are this process's CPU time and the wall clock. It uses SQLite, or the server that DATABASE_URL names.
"""

import argparse
import json
import statistics
import tempfile
import time
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import psutil

from benchmarks.in_process import empty_site

ROUNDS = 50
BASELINE_RECORDS = 1000


def write(path, posts, rounds):
    """What MediaCrawler appends for `posts` posts that are read every six hours."""
    now = int(time.time())
    with path.open("w", encoding="utf-8") as file:
        for turn in rounds:
            for number in range(posts):
                key, liked = f"{number * 2654435761 % 2**32:024x}", number % 5000 * 3 + turn * (number % 17)
                line = {
                    "note_id": key,
                    "type": "normal",
                    "title": f"手冲咖啡入门 {number}",
                    "desc": "第一步，磨豆。" * 10,
                    "time": (now - 30 * 86400 - number) * 1000,
                    "creator_hash": f"{number // 50:016x}",
                    "nickname": "示***号",
                    "liked_count": f"{liked / 10_000:.1f}万" if liked > 10_000 else str(liked),
                    "collected_count": str(liked // 5),
                    "comment_count": str(liked // 20),
                    "share_count": "10+",
                    "image_list": f"https://img.example.com/{key}a.jpg,https://img.example.com/{key}b.jpg",
                    "last_modify_ts": (now - (ROUNDS - turn) * 6 * 3600) * 1000 + number,
                    "note_url": f"https://www.xiaohongshu.com/explore/{key}?xsec_token=token{turn}",
                }
                file.write(json.dumps(line, ensure_ascii=False) + "\n")
    return path


def row_by_row(task, path):
    from monitor.analytics import growth
    from monitor.models import Post, Snapshot

    run = task.runs.create(trigger="command", comment_limit=0, queued_at=datetime.now(UTC))
    names = {"liked": "liked_count", "saved": "collected_count", "commented": "comment_count", "shared": "share_count"}
    for line in map(json.loads, path.read_text(encoding="utf-8").splitlines()):
        seen = datetime.fromtimestamp(line["last_modify_ts"] / 1000, UTC)
        counts = {name: growth.value(line[theirs]) for name, theirs in names.items()}
        counts |= {f"raw_{name}": line[theirs] for name, theirs in names.items()}
        details = {"title": line["title"], "url": line["note_url"], "first_seen_at": seen, "observed_at": seen}
        post = Post.objects.update_or_create(task=task, key=line["note_id"], defaults=details | counts)[0]
        Snapshot.objects.update_or_create(post=post, observed_at=seen, defaults={"run": run, **counts})


@contextmanager
def timed():
    spent, start = [], (time.process_time(), time.perf_counter())
    yield spent
    spent += [time.process_time() - start[0], time.perf_counter() - start[1]]


def measure(folder, snapshots):
    from django.contrib.auth.models import User
    from django.test import Client

    from monitor import task_editing
    from monitor.ingest import task_runs
    from monitor.models import Task
    from monitor.sources import files

    def row(name, count, spent, memory=""):
        print(f"| {name} | {count:,} | {count / spent[0]:,.0f} | {count / spent[1]:,.0f} | {memory} |", flush=True)

    def ingested(name, task, path):
        memory = []
        with timed() as spent:
            items = files.read(files.find([path]), "xhs")
            run = task_runs.ingest(task, items, "command", lambda _: memory.append(psutil.Process().memory_info().rss))
        assert run.status == "success", run.reason
        row(name, run.records, spent, f"{memory[len(memory) // 10] / 2**20:.0f} → {max(memory) / 2**20:.0f}")

    slow, new, task = (task_editing.save(Task(name=name, platform="xhs")) for name in ("Slow", "New", "History"))
    path, posts = folder / "contents.jsonl", snapshots // ROUNDS
    print("| Ingest | Records | A CPU second | A second | MB at a tenth → peak |\n| --- | --: | --: | --: | --: |")
    write(path, BASELINE_RECORDS // 2, range(2))
    with timed() as spent:
        row_by_row(slow, path)
    row("Baseline: `update_or_create`", BASELINE_RECORDS, spent)
    ingested("All posts new", new, write(path, 20_000, range(1)))
    ingested("The same again", new, path)
    ingested("The next round, with its events", new, write(path, 20_000, [ROUNDS - 1]))
    ingested(f"{posts:,} posts, {ROUNDS} rounds", task, write(path, posts, range(ROUNDS)))

    client = Client()
    client.force_login(User.objects.create_superuser("benchmark"), backend="django.contrib.auth.backends.ModelBackend")
    root = "/admin/monitor/task/"
    pages = {name.capitalize(): f"{root}{task.pk}/{name}/" for name in ("posts", "fastest", "report", "runs")}
    pages |= {"Search": f"{task.get_absolute_url()}?q=123", "One post": task.posts.last().get_absolute_url()}
    pages |= {"One creator": task.creators.last().get_absolute_url(), "Changes": "/admin/monitor/event/", "Tasks": root}
    print(f"\n| Page, with {snapshots:,} snapshots | CPU ms | ms |\n| --- | --: | --: |")
    for name, url in {"Baseline: the empty list of tags": "/admin/monitor/tag/", **pages}.items():
        tries = []
        for _ in range(5):
            with timed() as spent:
                assert client.get(url).status_code == 200
            tries.append(spent)
        cpu, wall = (statistics.median(column) * 1000 for column in zip(*tries, strict=True))
        print(f"| {name} | {cpu:.0f} | {wall:.0f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="a million snapshots, in place of 200,000")
    full = parser.parse_args().full
    with empty_site(), tempfile.TemporaryDirectory(prefix="benchmark-") as folder:
        measure(Path(folder), 1_000_000 if full else 200_000)


if __name__ == "__main__":
    main()
