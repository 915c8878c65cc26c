"""Installs Wine in a cache folder, and extracts the Windows zip on its drive C.

Nothing is installed on the machine itself. Packages come from its own apt sources and conda configuration.
"""

import os
import platform
import shlex
import shutil
import subprocess
import sys
import zipfile
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath

import platformdirs
from filelock import FileLock

from windows import build

CACHE = Path(os.environ.get("WINE_CACHE") or platformdirs.user_cache_dir("autocontrol-wine")).resolve()
DEBIAN_RELEASE = "trixie"  # The Wine before it can't load Rust extensions, such as pydantic's, and its qemu crashes.
EMULATED = platform.machine() != "x86_64"

WINE, QEMU, NATIVE_PYTHON, LOCALES, PREFIX = (
    CACHE / name for name in ("wine", "qemu", "native-python", "locales", "prefix")
)
PROGRAMS = WINE / "usr/lib/wine"
LIBRARIES = WINE / "usr/lib/x86_64-linux-gnu"
DRIVE_C = PREFIX / "drive_c"
ENVIRONMENT = {
    "HOME": str(CACHE),
    "PATH": os.defpath,
    "LC_ALL": "zh_CN.UTF-8",  # Chinese Windows, with code page 936.
    "LOCPATH": str(LOCALES),
    "WINEPREFIX": str(PREFIX),
    "WINELOADER": str(PROGRAMS / "wine64"),
    "WINESERVER": str(PROGRAMS / "wineserver"),
    "WINELOADERNOEXEC": "1",
    "WINEDEBUG": "-all",
    "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe,winedbg.exe=",
    "TEST_SLOWDOWN": "60" if EMULATED else "3",
}


@contextmanager
def running():
    """Keep Wine for this process, and end all its programs afterwards."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(CACHE / "in-use.lock"):
        try:
            install()
            yield
        finally:
            end_programs()


def end_programs():
    if PREFIX.exists():
        subprocess.run([PROGRAMS / "wineserver", "-k"], env=ENVIRONMENT)


def start(*command, cwd, env=None):
    """Start a Windows program, on pipes: Python under Wine can't use a file that the shell has opened for it."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen([PROGRAMS / "wine64", *command], cwd=cwd, env=ENVIRONMENT | (env or {}), **pipes)


def empty_folder(name):
    shutil.rmtree(DRIVE_C / name, ignore_errors=True)
    (DRIVE_C / name).mkdir()
    return DRIVE_C / name


def windows_path(path):
    return str(PureWindowsPath("C:/", path.relative_to(DRIVE_C)))


def extract(archive, folder):
    """Extract a zip as Explorer would, adapt its Python to Wine, and return the program's folder."""
    with zipfile.ZipFile(archive) as opened:
        opened.extractall(folder)
        app = folder / next(Path(name).parent for name in opened.namelist() if name.endswith("/python.exe"))
    # Wine lacks what these two need.
    (app / "DLLs/_wmi.pyd").unlink()
    with (app / "Lib/site-packages/psutil/__init__.py").open("a") as module:
        module.write("os.getppid = lambda: Process().ppid()\n")
    compile_python(app)
    return app


def install():
    """Fill each folder of the cache that has not been filled to the end before."""
    steps = {
        **({QEMU: install_qemu} if EMULATED else {}),
        WINE: install_wine,
        NATIVE_PYTHON: install_native_python,
        LOCALES: make_locale,
        PREFIX: make_prefix,
    }
    for folder, fill in steps.items():
        if not (folder / ".complete").exists():
            print(f"Installing {folder}", flush=True)
            shutil.rmtree(folder, ignore_errors=True)
            fill()
            (folder / ".complete").touch()


def install_qemu():
    unpack_debian_package("qemu-user", output("dpkg", "--print-architecture").strip(), QEMU)


def install_wine():
    unpack_debian_package("wine64", "amd64", WINE)
    # Wine needs its own release's C library, and so its loader. It finds its files from where that loader lies.
    loader = shutil.copy(LIBRARIES / "ld-linux-x86-64.so.2", PROGRAMS)
    start = [*([QEMU / "usr/bin/qemu-x86_64"] if EMULATED else []), loader, "--library-path", LIBRARIES]
    wine, server = ((PROGRAMS / name).rename(PROGRAMS / f"{name}.real") for name in ("wine64", "wineserver64"))
    for name, real in {"wine64": wine, "wineserver64": server, "wineserver": server}.items():
        line = f'exec {shlex.join(map(str, start))} --argv0 "$0" {shlex.quote(str(real))} "$@"'
        (PROGRAMS / name).write_text(f"#!/bin/sh\n{line}\n")
        (PROGRAMS / name).chmod(0o755)
    (WINE / "usr/share/wine/wine").symlink_to(".")  # Where a wineserver that has been moved looks for its tables.
    # Debian's Wine looks for zlib at an absolute path. Marked as one of its own, it is loaded from beside them.
    zlib = bytearray((WINE / "usr/x86_64-w64-mingw32/lib/zlib1.dll").read_bytes())
    zlib[64:96] = b"Wine builtin DLL".ljust(32, b"\0")
    (LIBRARIES / "wine/x86_64-windows/zlib1.dll").write_bytes(zlib)


def install_native_python():
    """Install a Python of the zip's version, which compiles far faster than one under Wine."""
    build.create_conda_environment(NATIVE_PYTHON, f"python={build.PYTHON_VERSION.rpartition('.')[0]}")


def make_locale():
    """Wine takes its language and code page from the locale's name alone."""
    LOCALES.mkdir()
    (LOCALES / ENVIRONMENT["LC_ALL"]).symlink_to("/usr/lib/locale/C.utf8")


def make_prefix():
    PREFIX.mkdir()
    run(PROGRAMS / "wine64", "wineboot", "--init", env=ENVIRONMENT)  # It complains of no screen and no 32-bit half.
    run(PROGRAMS / "wineserver", "--wait", env=ENVIRONMENT)


def compile_python(folder):
    # Its status is ignored, since some packages hold templates that only look like Python.
    unused = "/(openai|numpy|onnxruntime|rapidocr|shapely|win32com)/"
    subprocess.run([NATIVE_PYTHON / "bin/python", "-W", "ignore", "-m", "compileall", "-qq", "-x", unused, folder])


def unpack_debian_package(name, architecture, target):
    """Download a package with its dependencies, using an apt state of its own, and unpack them in `target`."""
    state = CACHE / "apt" / architecture
    for folder in ("lists/partial", "archives/partial", "sources"):
        (state / folder).mkdir(parents=True, exist_ok=True)
    (state / "status").touch()
    (state / "sources.list").write_text(f"deb {debian_mirror()} {DEBIAN_RELEASE} main\n")
    options = {
        "Dir::State": state,
        "Dir::State::status": state / "status",
        "Dir::Cache": state,
        "Dir::Etc::SourceList": state / "sources.list",
        "Dir::Etc::SourceParts": state / "sources",
        "APT::Architecture": architecture,
        "APT::Architectures": architecture,
        "APT::Sandbox::User": "root",  # apt's own user can't reach a folder in root's home.
    }
    apt = ["apt-get", "-qq", *(f"-o{key}={value}" for key, value in options.items())]
    run(*apt, "update")
    run(*apt, "autoclean")
    run(*apt, "install", "--download-only", "--no-install-recommends", name)
    for package in (state / "archives").glob("*.deb"):
        run("dpkg", "--extract", package, target)


def debian_mirror():
    """Return the address from which this machine gets its own Debian release."""
    system = platform.freedesktop_os_release()
    if system["ID"] == "debian":
        sources = output("apt-get", "indextargets", "--no-release-info", "--format", "$(RELEASE) $(REPO_URI)")
        for release, address in map(str.split, sources.splitlines()):
            if release in (system.get("VERSION_CODENAME"), "stable"):
                return address
    sys.exit("Wine is taken from this machine's Debian mirror, and its apt sources name none.")


def run(*command, **options):
    subprocess.run(command, check=True, **options)


def output(*command):
    return subprocess.check_output(command, text=True)
