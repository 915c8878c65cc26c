"""Installing an app on simulated phones through the real adb, beside a loop of `adb install` on the same phones."""

import argparse
import subprocess
import time
import zipfile

import psutil

from benchmarks.rig import print_table, simulated_phones, site_with_adb
from simulator import apks

PACKAGE = "com.example.demo"
MB = 2**20


def write_apk(folder, version, megabytes):
    (path := folder / f"{version}.apk").write_bytes(apks.build(version))
    with zipfile.ZipFile(path, "a") as archive, archive.open("assets/padding", "w") as padding:
        for _megabyte in range(megabytes):
            padding.write(bytes(MB))
    return path


def largest_process(site, *arguments):
    """The most memory that the command, or any process of `serve`, holds while the command runs."""
    command = psutil.Popen([*site.program, *map(str, arguments)], env=site.env, stdout=subprocess.DEVNULL)
    watched, peak = [command, *site.processes()], 0
    while command.poll() is None:
        try:
            peak = max(peak, *(process.memory_info().rss for process in watched))
        except psutil.NoSuchProcess:
            watched = [process for process in watched if process.is_running()]
        time.sleep(0.02)
    assert command.returncode == 0, arguments
    return f"{peak / MB:.0f}"


def main(full=False, count=50):
    with site_with_adb() as (site, adb), simulated_phones(count, "assumed") as phones:
        site.command("device", "add", *phones.addresses)
        old, new = write_apk(site.folder, 2, 2), write_apk(site.folder, 3, 2)
        began = time.monotonic()
        for address in phones.addresses:
            assert "Success" in adb.run("-s", address, "install", "-r", str(old))
        loop = time.monotonic() - began

        site.serve().command("app", "add", new)
        began = time.monotonic()
        rows = site.json("app", "install", PACKAGE, "--wait")
        ours = time.monotonic() - began
        assert [row["state"] for row in rows] == ["done"] * count
        header = ["Simulated phones", "Loop of `adb install`, s", "`app install --wait`, s", "Times as fast"]
        print_table(header, [count, f"{loop:.1f}", f"{ours:.1f}", f"{loop / ours:.1f}"])

        if full:
            adding = largest_process(site, "app", "add", write_apk(site.folder, 4, 1024))
            installing = largest_process(site, "app", "install", PACKAGE, "--device", phones.addresses[0], "--wait")
            print_table(
                ["File, MB", "Largest process while adding, MB", "While installing, MB"], [1024, adding, installing]
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="also measure memory with a file of 1 GB")
    main(parser.parse_args().full)
