"""Write the batch files that users double-click, and the README beside them.

No path stands unquoted or inside parentheses, where a folder's `&` or `)` would be read as syntax.
"""

from pathlib import Path, PureWindowsPath
from string import Template

HERE = Path(__file__).parent
RUN = r'"%~dp0$app\python.exe" -m autocontrol'
# On the command's own line: cmd reads a batch file as it goes, and an upgrade may have replaced this one meanwhile.
PAUSE_ON_ERROR = "&& exit /b 0 || (pause & exit /b 1)"
LAUNCHERS = {
    "Start.bat": ["title AutoControl", f"{RUN} serve --open %* {PAUSE_ON_ERROR}"],
    # On any free port, so that it runs beside the real site.
    "Demo.bat": ["title AutoControl demo", f"{RUN} demo --bind 0 %* {PAUSE_ON_ERROR}"],
    "Stop.bat": [f"{RUN} stop %* {PAUSE_ON_ERROR}"],
    "Reset-password.bat": [f"{RUN} reset-password --link %* & pause & exit /b"],
    "autocontrol.bat": [
        f"{RUN} %*",
        'if not "%~1"=="" exit /b %errorlevel%',
        "rem With no command, as after a double-click, stay open for some.",
        'pushd "%~dp0"',
        "cmd /k",
        "exit /b",
    ],
}


def write(app: Path, version: str) -> None:
    """Write them beside the program's folder `app`."""
    paths = (str(PureWindowsPath(file.relative_to(app.parent))) for file in sorted(app.rglob("*")))
    values = {"app": app.name, "version": version, "longest_path": max(paths, key=len)}
    for name, lines in LAUNCHERS.items():
        text = _template("launcher.bat").substitute(values, lines=Template("\n".join(lines)).substitute(values))
        # cmd misreads UTF-8. Unlike the rest of code page 936, GB 2312 has no byte that looks like `|` or `^`.
        (app.parent / name).write_text(text, encoding="gb2312", newline="\r\n")
    readme = _template("README.txt").substitute(values)
    (app.parent / "README.txt").write_text(readme, encoding="utf-8-sig", newline="\r\n")


def _template(name: str) -> Template:
    return Template((HERE / name).read_text(encoding="utf-8"))
