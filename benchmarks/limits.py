"""Each limit on a file, tried through the real command just within it and just past it, under caps on memory and time.

Within, the command must succeed. Past, it must refuse with a message and no traceback. Linux only, for the caps.
Words keep only the limits whose names have one of them.
"""

import json
import os
import resource
import shutil
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import xlsxwriter

from benchmarks.rig import site_with_adb

MB = 2**20
MEMORY_CAP, CPU_SECONDS_CAP = 1024 * MB, 120
BACK = {"press_key": "back"}


def written(name, text):
    Path(name).write_text(text, encoding="utf-8")
    return name


def job(steps=(BACK,), verb="load", **more):
    return ["job", verb, written("job.json", json.dumps({"name": f"Job {time.time_ns()}", "steps": steps, **more}))]


def nested(depth, inner, wrap):
    return wrap(nested(depth - 1, inner, wrap)) if depth else inner


def job_of_size(size):
    padding = ("#" * 99 + "\n") * (size // 100 - 1)
    return ["job", "load", written("job.yaml", f"name: Padded\nsteps: [wait: 1]\n{padding}".ljust(size))]


def job_with_roster(rows, columns=0, width=1):
    further = {f"c{number}": "x" * width for number in range(columns)}
    lines = "".join(f"- {json.dumps({'identity': str(number)} | further)}\n" for number in range(rows))
    return ["job", "load", written("job.yaml", f"name: Job {time.time_ns()}\nsteps: [wait: 1]\nroster:\n{lines}")]


def maestro(count):
    return ["job", "check", written("flow.yaml", "appId: com.example.demo\n---\n" + "- assertVisible: a\n" * count)]


def table(header, rows):
    return written("table.csv", "\n".join(map(",".join, [header, *rows])))


def work_list(rows, columns=0, width=1):
    further = range(columns)
    lines = ([str(number), *("x" * width for _ in further)] for number in range(rows))
    return ["worklist", "import", f"List {time.time_ns()}", table(["item", *(f"c{n}" for n in further)], lines)]


def account_list(rows):
    header = ["账号", "昵称", "负责人", "状态", "密码", "城市"]
    lines = (
        [f"138{n:08}", f"账号 {n}", f"负责人 {n % 25}", "" if n % 50 else "paused", f"secret-{n}", f"城市 {n % 9}"]
        for n in range(rows)
    )
    return ["account", "import", "Staff", table(header, lines)]


def workbook(rows):
    with xlsxwriter.Workbook("table.xlsx", {"constant_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["item", "name", "city"])
        for number in range(1, rows + 1):
            sheet.write_row(number, 0, [str(number), f"账号 {number}", "上海"])
    return ["worklist", "import", f"List {time.time_ns()}", "table.xlsx"]


def phones(rows):
    return ["import", "devices", table(["serial", "name"], ([f"S{n}", f"Phone {n}"] for n in range(rows)))]


def phone_value(length):
    return ["import", "devices", table(["serial", "phone.note"], [["VALUES", "x" * length]])]


def monitor_table(rows=1, columns=2):
    further = [f"c{number}" for number in range(columns - 2)]
    lines = ([f"p{number % 5000}", "1", *further] for number in range(rows))
    return ["monitor", "ingest", "Task", table(["post_id", "liked", *further], lines)]


def monitor_record(size):
    empty = json.dumps({"post_id": "long", "title": ""})
    return ["monitor", "ingest", "Task", written("a.jsonl", empty[:-2] + "x" * (size - len(empty)) + '"}')]


def monitor_folder(files):
    shutil.rmtree("folder", ignore_errors=True)
    Path("folder").mkdir()
    for number in range(files):
        written(f"folder/{number}.jsonl", json.dumps({"post_id": f"f{number}", "liked": 1}))
    return ["monitor", "ingest", "Task", "folder"]


def targets(count):
    options = [word for number in range(count) for word in ("--target", f"creator{number}")]
    return ["monitor", "add", f"Task {count}", "--platform", "own", *options]


def backup_of(files):
    with zipfile.ZipFile("backup.zip", "w") as made:
        for name in ["manifest.json", *(f"files/{number}" for number in range(files))]:
            made.writestr(name, "")
    return ["restore", "backup.zip", "--preview"]


# A name, what makes the command for a size, a size within the limit, and one past it.
LIMITS = [
    ("Job file: bytes", job_of_size, 2 * MB, 2 * MB + 1),
    ("Job file: steps", lambda n: job([BACK] * n), 10_000, 10_001),
    ("Job file: nesting of steps", lambda n: job([nested(n - 1, BACK, lambda s: {"group": {"steps": [s]}})]), 20, 22),
    ("Job file: values", lambda n: job([{"wait_el": {"text": ["a"] * 195}}] * (n // 200)), 199_000, 201_000),
    ("Job file: roster rows", job_with_roster, 200_000, 200_001),
    ("Job file: roster values", lambda n: job_with_roster(n // 15, 6), 2_999_000, 3_000_000 + 15),
    ("Job file: bytes with a roster", lambda n: job_with_roster(n // 10_000, 1, 9960), 50 * MB, 51 * MB),
    ("Maestro flow: commands", maestro, 10_000, 10_001),
    ("Text to type", lambda n: job([{"type_text": "x" * n}]), 10_000, 10_001),
    ("Identity", lambda n: job(roster=["x" * n]), 200, 201),
    ("Selector: values", lambda n: job([{"wait_el": {"text": ["x" * 5000] * n}}]), 200, 201),
    ("Selector: fallbacks", lambda n: job([{"wait_el": {"id": "a", "fallbacks": [{"id": "b"}] * n}}]), 20, 21),
    ("Selector: nesting", lambda n: job([{"wait_el": nested(n - 1, {"id": "a"}, lambda s: {"below": s})}]), 8, 10),
    ("Account list: rows, with owners and passwords", account_list, 200_000, 200_001),
    ("Account list: the same rows again", account_list, 200_000, None),
    ("Work list: rows of CSV", lambda n: work_list(n, 2), 200_000, 200_001),
    ("Work list: rows of Excel", workbook, 200_000, 200_001),
    ("Work list: further columns", lambda n: work_list(1000, n), 50, 51),
    ("Work list: rows, with 10 columns", lambda n: work_list(n, 10, 8), 200_000, 200_001),
    ("Work list: rows, with 50 columns", lambda n: work_list(n, 50, 3), 40_000, 200_000),
    ("Work list: a cell", lambda n: work_list(100, 1, n), 10_000, 10_001),
    ("Table: bytes", lambda n: work_list(n // 10_000, 1, 9990), 50 * MB, 51 * MB),
    ("Table: rows", monitor_table, 500_000, None),  # Past it, the monitor keeps what it has read, and says so.
    ("Table: columns", lambda n: monitor_table(1000, n), 200, 201),
    ("Phones: a value", phone_value, 10_000, 10_001),
    ("Phones: rows", phones, 10_000, 10_001),
    ("Monitor: targets", targets, 1000, 1001),
    ("Monitor: bytes of a record", monitor_record, MB - 1, MB + 1),
    ("Monitor: files in a folder", monitor_folder, 20_000, 20_001),
    ("Backup: files", backup_of, None, 200_003),
]


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS_CAP, CPU_SECONDS_CAP))


def tried(site, command, *, refused):
    """Whether it ended as it should, and its cell of the table."""
    began = time.perf_counter()
    with Path("said").open("w+", encoding="utf-8") as said:
        child = subprocess.Popen([*site.program, *command], env=site.env, stdout=said, stderr=said, preexec_fn=capped)
        _pid, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    text = Path("said").read_text(encoding="utf-8").strip()
    seconds, cpu = time.perf_counter() - began, usage.ru_utime + usage.ru_stime
    cell = f"{seconds:.1f} s, {cpu:.1f} of CPU, {usage.ru_maxrss // 1024} MB"
    is_right = child.returncode == int(refused) and "Traceback" not in text and "MemoryError" not in text
    return is_right, cell + (f": {text[-130:]!r}" if refused or not is_right else "") + " WRONG" * (not is_right)


def main():
    chosen = [limit for limit in LIMITS if not sys.argv[1:] or any(word in limit[0] for word in sys.argv[1:])]
    if not chosen:
        sys.exit("No limit has one of these words in its name.")
    right = []
    with site_with_adb() as (site, _adb):
        os.chdir(site.folder)
        site.command("monitor", "add", "Task", "--platform", "own")
        print("| Limit | Within | Past |\n| --- | --- | --- |")
        for name, make, *sizes in chosen:
            ends = [tried(site, make(n), refused=n == sizes[1]) if n else (True, "") for n in sizes]
            print(f"| {name} | {ends[0][1]} | {ends[1][1]} |", flush=True)
            right += [is_right for is_right, _cell in ends]
    sys.exit(not all(right))


if __name__ == "__main__":
    main()
