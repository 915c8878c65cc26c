"""What looking after a fleet costs: a scan, idle watching, noticing a frozen phone, and a task's round trip."""

import argparse
import json
import time

import psutil

from benchmarks.rig import print_table, site_with_adb, stop_host
from simulator import World
from tests.support.ports import free_port
from tests.support.waiting import wait_until

NETWORK = "127.77.1"
SCAN = """
import time
from devices.discovery import candidates as discovery
began = time.perf_counter()
found = discovery.scan(["{network}.0/24"], {port})
print([len(found), time.perf_counter() - began])
"""
WAKE = """
import statistics, timeit
from devices import driver
from devices.tasks import operations
from devices.models import Device
device = Device.objects.last()
task = timeit.repeat(lambda: operations.WAKE.ask(device), number=1, repeat=21)
with driver.Phone(device.serial) as phone:
    direct = timeit.repeat(phone.unlock, number=1, repeat=21)
print([statistics.median(task), statistics.median(direct)])
"""


def share_of_a_core(processes, seconds):
    def used():
        return sum(sum(process.cpu_times()[:2]) for process in processes)

    before = used()
    time.sleep(seconds)
    return (used() - before) / seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--phones", type=int, default=200, help="at most 254")
    parser.add_argument("--full", action="store_true", help="watch for whole minutes, so every battery is read")
    options = parser.parse_args()
    count, port = options.phones, free_port()

    with site_with_adb() as (site, adb), World(keep=0) as world:

        def in_state(state):
            return site.sql("SELECT COUNT(*) FROM devices_device WHERE state = %s", state)[0][0]

        site.serve()
        time.sleep(5)  # Until the tasks of the start have run.
        processes = [*site.processes(), psutil.Process(adb.process.pid)]
        empty = share_of_a_core(processes, 60 if options.full else 20)
        stop_host(site)

        phones = [world.add_phone(f"sim-{number}", plugged=False) for number in range(count)]
        nobody = json.loads(site.python(SCAN.format(network=NETWORK, port=port)))[1]
        for number, phone in enumerate(phones, 1):
            phone.listen(f"{NETWORK}.{number}", port)
        found, scan = json.loads(site.python(SCAN.format(network=NETWORK, port=port)))
        assert found == count, f"The scan found {found} of {count} phones"
        site.command("device", "accept", "--all")

        site.serve()
        wait_until(lambda: in_state("online") == count, "every phone to be online", every=0.5)
        time.sleep(8)  # Until the first probes have been saved.
        processes = [*site.processes(), psutil.Process(adb.process.pid)]
        watching = share_of_a_core(processes, 120 if options.full else 30)

        phones[0].freeze()
        frozen_at = time.monotonic()
        wait_until(lambda: in_state("unresponsive"), "the frozen phone to show", every=0.25)
        noticed = time.monotonic() - frozen_at
        assert in_state("online") == count - 1
        task, direct = json.loads(site.python(WAKE))

    print_table(
        [f"{count} simulated phones, real adb", "Measured", "Baseline"],
        ["Scan a /24, connect to each phone and identify it", f"{scan:.2f} s", f"{nobody:.2f} s with no phones"],
        ["Idle `serve` and adb, share of one core", f"{watching:.1%}", f"{empty:.1%} with no phones"],
        ["A frozen phone shows as unresponsive after", f"{noticed:.0f} s", "adb goes on listing it"],
        ["Wake a phone from another process", f"{task * 1000:.0f} ms", f"{direct * 1000:.0f} ms on the driver"],
    )


if __name__ == "__main__":
    main()
