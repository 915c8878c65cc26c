"""Runs every benchmark, or those named, each in a process of its own."""

import argparse
import subprocess
import sys

ONE_SIZE = ["idle", "big_job", "limits", "slow_disk"]
TWO_SIZES = [
    "flow",
    "day",
    "many_phones",
    "nine_oclock",
    "fleet",
    "pages",
    "everything",
    "tables",
    "wall",
    "backup",
    "monitor",
    "installs",
    "move_in",
    "soak",
    "adversary",
]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(ONE_SIZE + TWO_SIZES))
    parser.add_argument("--full", action="store_true", help="the largest sizes, which take over an hour together")
    options = parser.parse_args()
    failed = []
    for name in options.names or ONE_SIZE + TWO_SIZES:
        print(f"## {name}\n", flush=True)
        size = ["--full"] if options.full and name in TWO_SIZES else []
        if subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *size]).returncode:
            failed.append(name)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


main()
