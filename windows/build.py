"""Build dist/AutoControl-VERSION-windows.zip: Windows' Python, the locked dependencies, the product and launchers.

It runs on Linux or macOS, and starts no Windows program.
"""

import hashlib
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from autocontrol import __version__
from windows import launchers, licences

CHECKOUT = Path(__file__).resolve().parents[1]
ZIP = CHECKOUT / f"dist/AutoControl-{__version__}-windows.zip"
PYTHON_VERSION = "3.12.14"
# With every extra, since the zip has no pip to add one.
REQUIREMENTS = ("base", "mysql", "ocr", "picture")
# With a `._pth` file, Python ignores PYTHONHOME, PYTHONPATH, the registry and the working folder.
# It has no `import site`, which would run the `.pth` files of the user's own Python, so it names pywin32's folders.
SEARCH_PATH = ("DLLs", "Lib", r"Lib\site-packages", r"Lib\site-packages\win32", r"Lib\site-packages\win32\lib")

UNUSED_CONDA_PACKAGES = {"ca-certificates", "packaging", "pip", "setuptools", "tk", "tzdata", "ucrt", "vc", "wheel"}
# Windows 10 has the universal C runtime. The Visual C++ runtime, which it may lack, stays.
UNUSED_IN_PYTHON = shutil.ignore_patterns(
    *("api-ms-*", "ucrtbase.dll", "tcl*.dll", "tk*.dll", "_tkinter.pyd", "_test*.pyd", "__pycache__", "site-packages"),
    *("ensurepip", "idlelib", "lib2to3", "test", "tkinter", "turtledemo", "venv"),
)
UNUSED_IN_PACKAGES = (
    *("bin", ".lock", "*.dist-info/direct_url.json", "*.dist-info/uv_*.json"),  # These describe the builder's machine.
    *("cv2/*ffmpeg*.dll", "onnxruntime/tools", "pythonwin"),  # Video codecs, developers' tools and an editor.
)
LANGUAGES = {"en", "zh_Hans"}


def build() -> Path:
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        app = work / "AutoControl/app"
        packages = app / "Lib/site-packages"
        create_conda_environment(work / "conda", f"python={PYTHON_VERSION}", "--platform", "win-64")
        copy_python(work / "conda", app)
        install_wheels(packages, *(f"--requirements={CHECKOUT}/requirements/{name}.txt" for name in REQUIREMENTS))
        copy_checkout(work / "source")  # In the checkout, setuptools would add what an earlier build left in build/.
        install_wheels(packages, "--no-deps", work / "source")
        for library in packages.glob("pywin32_system32/*.dll"):
            shutil.move(library, app)
        remove_unused(packages)
        licences.write(app, work / "conda", UNUSED_CONDA_PACKAGES)
        pack(app, __version__, ZIP)
    return ZIP


def create_conda_environment(folder: Path, *arguments: str) -> None:
    if not shutil.which("micromamba"):
        sys.exit("Install micromamba first. It fetches Windows' Python from conda-forge.")
    subprocess.run(["micromamba", "create", "-qy", "-p", folder, "-c", "conda-forge", *arguments], check=True)


def copy_python(conda: Path, app: Path) -> None:
    """Lay Python out with every DLL beside python.exe, where Windows looks first, so that PATH does not matter."""
    for folder in ("DLLs", "Lib"):
        shutil.copytree(conda / folder, app / folder, ignore=UNUSED_IN_PYTHON)
    for file in (*conda.glob("python*.exe"), *conda.glob("*.dll"), *conda.glob("Library/bin/*.dll")):
        if not UNUSED_IN_PYTHON(file.parent, [file.name]):
            shutil.copy(file, app)
    major, minor, _patch = PYTHON_VERSION.split(".")
    (app / f"python{major}{minor}._pth").write_text("\n".join(SEARCH_PATH), encoding="ascii")


def install_wheels(target: Path, *arguments: str | Path) -> None:
    """Install packages for Windows, at the versions in the lock."""
    windows = ["--python-platform=x86_64-pc-windows-msvc", f"--python-version={PYTHON_VERSION}"]
    options = ["--quiet", "--link-mode=copy", f"--constraints={CHECKOUT}/requirements/lock.txt", f"--target={target}"]
    subprocess.run([sys.executable, "-m", "uv", "pip", "install", *windows, *options, *arguments], check=True)


def copy_checkout(target: Path, *paths: str) -> None:
    """Copy the files that git tracks, as they are now. Any other might hold a password."""
    for name in subprocess.check_output(["git", "ls-files", "-z", *paths], cwd=CHECKOUT, encoding="utf-8").split("\0"):
        if (CHECKOUT / name).is_file():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, target / name)


def remove_unused(packages: Path) -> None:
    """Remove what nothing loads. Explorer takes its time over each file, and Django's languages are thousands."""
    unused = [path for pattern in UNUSED_IN_PACKAGES for path in packages.glob(pattern)]
    unused += [path.parent for path in packages.glob("django/**/LC_MESSAGES") if path.parent.name not in LANGUAGES]
    for path in unused:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()


def pack(app: Path, version: str, target: Path) -> None:
    """Name the program's folder after its contents, add the launchers, and zip the folder that holds both.

    A release that is extracted over another then shares no program file with it: none is stale, and none is in use.
    """
    digest = hashlib.sha256()
    for file in _files(app):
        digest.update(file.relative_to(app).as_posix().encode() + file.read_bytes())
    app = app.rename(app.with_name(f"app-{digest.hexdigest()[:6]}"))
    launchers.write(app, version)
    target.parent.mkdir(exist_ok=True)
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        # The launchers come last, so that an extraction that is cut off leaves none that start half a program.
        for file in sorted(_files(app.parent), key=lambda file: file.parent == app.parent):
            archive.write(file, file.relative_to(app.parent.parent))


def _files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


if __name__ == "__main__":
    print(f"{build().relative_to(CHECKOUT)}: {ZIP.stat().st_size / 1e6:.0f} MB")
