"""List the bundled software with its licences, and copy the texts that would otherwise be left behind."""

import json
import shutil
from importlib.metadata import Distribution, distributions
from pathlib import Path

INTRODUCTION = r"""AutoControl's zip includes the software below, each under its own licence.

Python and its libraries are conda-forge's builds, and their licence texts are in licenses\.
The Python packages are PyPI's wheels, and theirs are in Lib\site-packages\, in NAME.dist-info or the package's folder.
The wheel of django-q2 has no such text: see its source.
Those two say where to get the source of each version, except for Microsoft's Visual C++ runtime.
adb.exe and its two DLLs come with adbutils. They are from the Android Open Source Project, under Apache-2.0,
whose text is in licenses\openssl\LICENSE.txt.
"""


def write(app: Path, conda_environment: Path, left_out: set[str]) -> None:
    rows = []
    for record in sorted(conda_environment.glob("conda-meta/*.json")):
        package = json.loads(record.read_text(encoding="utf-8"))
        if package["name"] not in left_out:
            rows.append((package["name"], package["version"], package["license"]))
            if (texts := Path(package["extracted_package_dir"], "info/licenses")).exists():
                shutil.copytree(texts, app / "licenses" / package["name"])
    wheels = distributions(path=[str(app / "Lib/site-packages")])
    rows += sorted((each.name.lower(), each.version, _licence(each)) for each in wheels if each.name != "autocontrol")
    table = "".join(f"{name:28}{version:20}{licence}\n" for name, version, licence in rows)
    (app / "THIRD-PARTY.txt").write_text(f"{INTRODUCTION}\n{table}", encoding="utf-8", newline="\r\n")


def _licence(wheel: Distribution) -> str:
    """Return the licence's name, from whichever of the three fields the wheel uses."""
    fields = wheel.metadata
    classifiers = [line.split(" :: ")[-1] for line in fields.get_all("Classifier", []) if line.startswith("License")]
    names = fields.get_all("License-Expression") or classifiers or fields.get_all("License", ["See its licence text"])
    return ", ".join(name.splitlines()[0] for name in names)
