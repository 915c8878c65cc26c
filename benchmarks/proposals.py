"""Measure how many proposed selectors still find their element on a changed copy of a real screen.

    python -m benchmarks.proposals FOLDER_OF_DUMPS

The dumps are real. The changes are made here: see `another_day` and `an_update`.
"""

import copy
import hashlib
import os
import re
import sys
from collections import Counter
from pathlib import Path

import django
from lxml import etree

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "autocontrol.settings")
django.setup()

from devices.screen.dump import Screen  # noqa: E402
from devices.screen.proposals import as_data, propose  # noqa: E402

LIST = re.compile(r"Recycler|ListView|GridView")


def another_day(root: etree._Element) -> None:
    """Move each list's rows round by one place, and raise each count of up to four digits."""
    for tag in list(root.iterdescendants()):
        for key in ("text", "content-desc"):
            tag.set(key, re.sub(r"(?<!\d)\d{1,4}(?!\d)", lambda count: str(int(count[0]) + 17), tag.get(key, "")))
        if LIST.search(tag.get("class", "")) and len(tag) > 1:
            corners = [edges_of(row)[:2] for row in tag]
            tag.insert(0, tag[-1])
            for row, (left, top) in zip(tag, corners, strict=True):
                across, down = left - edges_of(row)[0], top - edges_of(row)[1]
                for part in row.iter():
                    moved = (edge + by for edge, by in zip(edges_of(part), (across, down) * 2, strict=True))
                    part.set("bounds", "[{},{}][{},{}]".format(*moved))


def an_update(root: etree._Element) -> None:
    """Give each id of up to three characters another name, and put a banner at the top of the app's window."""
    rename(root, "next", longest=3)
    window = max(root, key=lambda each: len(list(each.iter())))
    banner = etree.Element("node", {"class": "android.widget.LinearLayout", "bounds": "[0,0][9,9]"})
    for kind in ("ImageView", "TextView"):
        etree.SubElement(banner, "node", {"class": f"android.widget.{kind}", "bounds": "[0,0][9,9]"})
    window.insert(0, banner)


def rename(root: etree._Element, build: str, longest: int) -> None:
    for tag in root.iterdescendants():
        package, _, name = tag.get("resource-id", "").rpartition(":id/")
        if package not in ("", "android") and len(name) <= longest:
            tag.set("resource-id", f"{package}:id/x{hashlib.sha256((build + name).encode()).hexdigest()[:2]}")


def edges_of(tag: etree._Element) -> list[int]:
    return [int(edge) for edge in re.findall(r"-?\d+", tag.get("bounds", "[0,0][0,0]"))]


def screen_of(root: etree._Element) -> Screen:
    return Screen.parse(etree.tostring(root, encoding="unicode"))


def measure(dumps: list[Path], *, shrunk: bool) -> dict[str, Counter[str]]:
    results = {change.__name__: Counter[str]() for change in (another_day, an_update)}
    for path in dumps:
        root = etree.parse(path, etree.XMLParser(remove_comments=True)).getroot()
        for position, tag in enumerate(root.iterdescendants()):
            tag.set("was", str(position))
        if shrunk:
            rename(root, "first", longest=200)
        today = screen_of(root)
        pointed = [each for each in today.elements if each.label or "clickable" in each.states]
        selectors = {each.position: propose(today, each) for each in pointed}
        for change in (another_day, an_update):
            change(later := copy.deepcopy(root))
            screen, tags = screen_of(later), list(later.iterdescendants())
            for position, selector in selectors.items():
                found = screen.find(selector)
                was = found and tags[found.position or 0].get("was")
                outcome = "none" if found is None else "same" if was == str(position) else "another"
                results[change.__name__][outcome] += 1
                if outcome != "same" and "-v" in sys.argv:
                    print(path.stem, change.__name__, outcome, as_data(selector))
    return results


if __name__ == "__main__":
    print("| Ids | Change | Same element | None | Another |\n| --- | --- | --: | --: | --: |")
    for ids in ("As dumped", "All shrunk"):
        for name, counts in measure(sorted(Path(sys.argv[1]).glob("*.xml")), shrunk=ids == "All shrunk").items():
            print(f"| {ids} | {name.replace('_', ' ')} | {counts['same']} | {counts['none']} | {counts['another']} |")
