"""A job and the panel's pages with the whole wall in view, beside the same with no wall open."""

import argparse
import sys
import threading
import time
from contextlib import contextmanager, nullcontext
from statistics import median

from benchmarks import flow
from benchmarks.many_phones import cpu_seconds, logged_in, timed
from benchmarks.rig import Operator, print_table, simulated_phones, site_with_adb

VIEWERS = 2
PAGES = ["/admin/", "/admin/jobs/job/", "/admin/jobs/run/"]


@contextmanager
def watching(browser, tiles):
    """As the wall's script does, for every phone at once. `tiles` keeps the digest of each one's picture."""
    stop = threading.Event()

    def view(known):
        while not stop.is_set():
            headers = {"X-CSRFToken": browser.cookies["csrftoken"]}
            reply = browser.post("/admin/devices/device/wall/look/", json={"tiles": known}, headers=headers).json()
            known.update({pk: tile["digest"] for pk, tile in reply["tiles"].items() if "digest" in tile})
            stop.wait(1)

    threads = [threading.Thread(target=view, args=(dict(tiles) if n else tiles,)) for n in range(VIEWERS)]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join()


def main(arguments=()):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="the job runs on all 100 phones, not on 20, and 3 times")
    options = parser.parse_args(arguments)
    working, rounds = (100, 3) if options.full else (20, 2)
    with site_with_adb() as (site, _), simulated_phones(100, "assumed") as phones:
        site.command("device", "add", *phones.addresses, timeout=600)
        browser = logged_in(site.serve())
        operator = Operator(site, flow.as_job() | {"target": {"devices": phones.addresses[:working]}})
        tiles = {str(pk): "" for (pk,) in site.sql("SELECT id FROM devices_device")}
        with watching(browser, tiles):
            began = time.perf_counter()
            while not all(tiles.values()) and time.perf_counter() - began < 60:
                time.sleep(0.2)
            filled = f"{sum(map(bool, tiles.values()))} tiles had a picture after {time.perf_counter() - began:.0f} s."
            operator.run()
        measured = {False: [], True: []}
        for is_open in [False, True] * rounds:
            phones.ask(do="next_day")
            site.sql("UPDATE devices_frame SET wanted_until = NULL")
            with watching(browser, tiles) if is_open else nullcontext():
                cpu = cpu_seconds(site.processes())
                _, started, ended = operator.run()
                cpu = cpu_seconds(site.processes()) - cpu
                waits = [timed(lambda page=page: browser.get(page).raise_for_status()) for page in PAGES * 5]
            measured[is_open].append((ended - started, cpu, median(waits) * 1000, max(waits) * 1000))
    without, with_wall = ([*map(median, zip(*measured[is_open], strict=True))] for is_open in (False, True))
    names = [f"The job on {working} phones, s", "CPU of `serve` meanwhile, s", "A page: median, ms", "Slowest page, ms"]
    rows = (
        [name, f"{a:.1f}", f"{b:.1f}", f"{b / a - 1:+.0%}"]
        for name, a, b in zip(names, without, with_wall, strict=True)
    )
    print_table(["100 simulated phones", "No wall", f"{VIEWERS} viewers of all tiles", "Change"], *rows)
    print(filled)


if __name__ == "__main__":
    main(sys.argv[1:])
