"""The 20-step flow on many phones of one host, beside a thread pool of uiautomator2 scripts."""

import argparse
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

import httpx
import psutil

from benchmarks import flow
from benchmarks.rig import (
    Operator,
    allow_many_files,
    cpu_seconds,
    print_table,
    simulated_phones,
    site_with_adb,
    stop_host,
)
from simulator.costs import PROFILES

ROUNDS = 3
ONE_SCRIPT = "import sys, uiautomator2; d = uiautomator2.connect(sys.argv[1]); print(d.info, flush=True); input()"


def megabytes(processes, kind="pss"):
    return sum(getattr(process.memory_full_info(), kind) for process in processes) / 2**20


def throughput(count, profile):
    """Steps a second and CPU for each, on the same phones. Every process of `serve` counts as ours."""
    steps = count * len(flow.FLOW)
    with site_with_adb() as (site, adb), simulated_phones(count, profile) as phones:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda address: adb.run("connect", address), phones.addresses))
            devices = list(pool.map(lambda address: flow.connect(adb.port, address), phones.addresses))
        theirs = []
        with ThreadPoolExecutor(count) as pool:
            for _ in range(ROUNDS):
                started, cpu = time.perf_counter(), time.process_time()
                list(pool.map(flow.script, devices))
                theirs.append((steps / (time.perf_counter() - started), (time.process_time() - cpu) / steps))
            list(pool.map(lambda device: device.stop_uiautomator(), devices))

        site.command("device", "add", *phones.addresses, timeout=600)
        operator, ours = Operator(site.serve(), flow.as_job()), []
        phones.ask(do="next_day")
        operator.run()
        for _ in range(ROUNDS):
            phones.ask(do="next_day")
            cpu = cpu_seconds(site.processes())
            pressed, _, ended = operator.run()
            ours.append((steps / (ended - pressed), (cpu_seconds(site.processes()) - cpu) / steps))
    (our_rate, our_cpu), (their_rate, their_cpu) = (map(median, zip(*rows, strict=True)) for rows in (ours, theirs))
    rates = [f"{our_rate:.0f}", f"{their_rate:.0f}", f"{our_rate / their_rate:.1f}×"]
    return [count, profile, *rates, f"{our_cpu * 1000:.2f}", f"{their_cpu * 1000:.2f}", f"{our_cpu / their_cpu:.0%}"]


def logged_in(site):
    browser = httpx.Client(base_url=site.url, follow_redirects=True, timeout=60)
    browser.get("/admin/login/")
    login = {"username": "admin", "password": site.password, "csrfmiddlewaretoken": browser.cookies["csrftoken"]}
    assert "/login/" not in str(browser.post("/admin/login/?next=/admin/", data=login).url.path)
    return browser


def timed(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def one_host(count):
    with site_with_adb() as (site, adb), simulated_phones(count, "assumed") as phones:
        browser = logged_in(site.serve())
        site.stop()
        ready = timed(site.serve)
        stop_host(site)
        site.command("device", "add", *phones.addresses, timeout=600)
        assert not site.sql("SELECT 1 FROM devices_devicetask")
        operator, worker = Operator(site.serve(), flow.as_job()), psutil.Process(site.worker_pid())
        pages = ["/admin/", f"/admin/jobs/job/{operator.job_id}/board/", "/admin/jobs/run/", "/admin/devices/device/"]
        for page in pages:
            browser.get(page).raise_for_status()
        before, peaks, waits = megabytes([worker], "rss"), [], []

        def look_at_the_panel():
            waits.append(timed(lambda: browser.get(pages[len(waits) % len(pages)]).raise_for_status()))
            peaks.append(worker.memory_info().rss / 2**20)

        pressed, _, ended = operator.run(meanwhile=look_at_the_panel)

        command = [sys.executable, "-c", ONE_SCRIPT, phones.addresses[0]]
        site.stop()
        with subprocess.Popen(command, env=adb.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as script:
            script.stdout.readline()
            own_process = megabytes([psutil.Process(script.pid)], "uss")
            script.communicate(b"\n")
        return [
            [f"{count} phones at once, from cold, until all have finished", f"{ended - pressed:.1f} s"],
            ["A page meanwhile: median, worst", f"{median(waits) * 1000:.0f} ms, {max(waits) * 1000:.0f} ms"],
            ["Memory for each further phone", f"{(max(peaks) - before) / count:.2f} MB"],
            ["The same with a process for each phone (private memory)", f"{own_process:.0f} MB"],
            ["`serve` ready on an existing database", f"{ready:.1f} s"],
            ["`--help`", f"{timed(lambda: site.command('--help')):.2f} s"],
        ]


def finished_roster(count):
    with site_with_adb() as (site, _), simulated_phones(count, "zero") as phones:
        site.command("device", "add", *phones.addresses, timeout=600)
        block = {"identity": {"id": "account_id", "pattern": r"\d+"}, "steps": [{"click_el": {"id": "checkin"}}]}
        roster = [str(10001 + number) for number in range(count)]
        job = {"name": "Roster", "roster": roster, "steps": [{"open_app": flow.PACKAGE}, {"once": block}]}
        operator = Operator(site.serve(), job)
        operator.run()
        runs = site.sql("SELECT COUNT(*) FROM jobs_run")
        by_api, by_command = timed(operator.press_run), timed(lambda: site.command("job", "run", "Roster", "--wait"))
        assert site.sql("SELECT COUNT(*) FROM jobs_run") == runs
    return [f"Run again with a roster of {count} done: API, command", f"{by_api:.2f} s, {by_command:.2f} s"]


def main(arguments=()):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="200 and 500 phones, in place of 20 and 50")
    parser.add_argument("--only", choices=["throughput", "host"])
    parser.add_argument("--costs", choices=PROFILES, action="append", help="of the simulated phones; default: assumed")
    parser.add_argument("--phones", type=int, help="for the throughput")
    options = parser.parse_args(arguments)
    scale = 10 if options.full else 1
    allow_many_files()
    if options.only != "host":
        header = ["Steps a second", "Scripts", "Ratio", "CPU for a step, ms", "Scripts", "Ratio"]
        rows = [throughput(options.phones or 20 * scale, costs) for costs in options.costs or ["assumed"]]
        print_table(["Phones", "Phone costs", *header], *rows)
    if options.only != "throughput":
        print_table(["One host", "Measured"], *one_host(50 * scale), finished_roster(50 * scale))


if __name__ == "__main__":
    main(sys.argv[1:])
