"""What an idle `serve` takes in memory and CPU, with forked processes as on Linux and spawned ones as elsewhere."""

import argparse
import subprocess
import sys
import time
from collections import defaultdict

import httpx
import psutil

from benchmarks import flow
from benchmarks.rig import Operator, print_table, simulated_phones, site_with_adb

PAGES = ["/admin/", "/admin/jobs/job/", "/admin/jobs/run/", "/admin/devices/device/", "/admin/dedup/ledgerentry/"]
EMPTY_DJANGO = """
import django.conf, django.core.wsgi
apps = [f"django.contrib.{name}" for name in ("admin", "auth", "contenttypes", "sessions", "messages")]
django.conf.settings.configure(INSTALLED_APPS=apps, DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3"}})
django.core.wsgi.get_wsgi_application()
print(flush=True), input()
"""


def megabytes(*processes):
    """Proportional set size, as if no other program mapped the same libraries. Without Linux, resident size."""
    if sys.platform != "linux":
        return sum(process.memory_info().rss for process in processes) / 2**20
    own, files = 0, defaultdict(int)
    for process in processes:
        for mapped in process.memory_maps():
            if mapped.path.startswith("/"):
                files[mapped.path] = max(files[mapped.path], mapped.rss - mapped.anonymous)
            own += min(mapped.pss, mapped.anonymous)
    return (own + sum(files.values())) / 2**20


def cpu_seconds(processes):
    """With the children that have ended, so that a process which lives for a moment counts too."""
    return {process: sum(process.cpu_times()[:4]) for process in processes}


def open_pages(site, job_id):
    with httpx.Client(base_url=site.url, follow_redirects=True, timeout=120, trust_env=False) as browser:
        token = browser.get("/admin/login/").cookies["csrftoken"]
        browser.post(
            "/admin/login/", data={"username": "admin", "password": site.password, "csrfmiddlewaretoken": token}
        )
        for page in [*PAGES, f"/admin/jobs/job/{job_id}/board/", f"/admin/jobs/job/{job_id}/change/"]:
            assert "login" not in browser.get(page).raise_for_status().url.path


def measure(start_method, seconds, details):
    with site_with_adb() as (site, _), simulated_phones(1, "zero") as phones:
        if start_method == "spawn":
            (site.folder / "sitecustomize.py").write_text("import multiprocessing as m; m.set_start_method('spawn')")
            site.env["PYTHONPATH"] = str(site.folder)
        site.command("device", "add", *phones.addresses, timeout=600)
        site.serve()
        start = sum(cpu_seconds(site.processes()).values())
        time.sleep(2)
        fresh = megabytes(*site.processes())

        operator = Operator(site, flow.as_job())
        operator.run()
        open_pages(site, operator.job_id)
        time.sleep(3)
        before = cpu_seconds(site.processes())
        time.sleep(seconds)
        shares = {each: (used - before.get(each, 0)) / seconds for each, used in cpu_seconds(site.processes()).items()}
        used, sizes = megabytes(*shares), {each: each.memory_full_info().uss / 2**20 for each in shares}
        if details:
            names = {site.process.pid: "serve", site.worker_pid(): "services"}
            print_table(
                [f"Process ({start_method})", "Private memory", "Share of one core"],
                *(
                    [names.get(each.pid, each.pid), f"{sizes[each]:.0f} MB", f"{shares[each]:.2%}"]
                    for each in sorted(sizes, key=lambda each: each.pid)
                ),
            )
    share = sum(shares.values())
    memory = [f"{fresh:.0f} MB", f"{used:.0f} MB"]
    return [f"`serve`, {start_method}", len(sizes), *memory, f"{share:.1%}", f"{start:.1f} s"]


def empty_django():
    with subprocess.Popen([sys.executable, "-c", EMPTY_DJANGO], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as bare:
        bare.stdout.readline()
        size = megabytes(psutil.Process(bare.pid))
        bare.communicate(b"\n")
    return ["Baseline: Django with its admin and no app", 1, f"{size:.0f} MB", "", "", ""]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["fork", "spawn"])
    parser.add_argument("--seconds", type=int, default=60, help="how long to watch; each minute has periodic tasks")
    parser.add_argument("--details", action="store_true", help="also show each process")
    options = parser.parse_args()
    methods = [options.only] if options.only else ["fork", "spawn"] if sys.platform == "linux" else ["spawn"]
    print_table(
        ["Idle, one simulated phone", "Processes", "Just started", "After a job and 7 pages", "CPU", "CPU to start"],
        *[measure(method, options.seconds, options.details) for method in methods],
        empty_django(),
    )


if __name__ == "__main__":
    main()
