import re
import zipfile

import pytest
from django.core.management import get_commands, load_command_class

from windows import build, launchers

BESIDE_THE_PROGRAM = {f"AutoControl/{name}" for name in [*launchers.LAUNCHERS, "README.txt"]}


@pytest.fixture
def pack(tmp_path_factory):
    def pack(code=""):
        folder = tmp_path_factory.mktemp("release")
        (app := folder / "AutoControl/app").joinpath("Lib").mkdir(parents=True)
        (app / "python.exe").touch()
        (app / "Lib/the_longest_path.py").write_text(code)
        build.pack(app, "1.0", folder / "release.zip")
        with zipfile.ZipFile(folder / "release.zip") as archive:
            return {name: archive.read(name) for name in archive.namelist()}

    return pack


def test_a_release_extracted_over_another_replaces_no_file_of_its_program(pack):
    older, newer = pack("older"), pack("newer")

    assert older.keys() & newer.keys() == BESIDE_THE_PROGRAM


def test_the_launchers_are_extracted_last(pack):
    assert set(list(pack())[-len(BESIDE_THE_PROGRAM) :]) == BESIDE_THE_PROGRAM


@pytest.mark.parametrize("name", launchers.LAUNCHERS)
def test_a_launcher_is_in_code_page_936_and_quotes_the_files_that_it_names(pack, name):
    files = pack()
    text = files[f"AutoControl/{name}"].decode("cp936")

    assert "全部解压缩" in text
    assert "\n" not in text.replace("\r\n", "")
    assert text.count("%~dp0") == text.count('"%~dp0')
    longest, python = (f"AutoControl/{path}".replace("\\", "/") for path in re.findall(r'"%~dp0([^"]+)"', text))
    assert longest.endswith("the_longest_path.py") and {longest, python} <= files.keys()


@pytest.mark.parametrize("name", sorted(launchers.LAUNCHERS.keys() - {"autocontrol.bat"}))
def test_a_launcher_runs_a_command_with_options_that_it_takes(name):
    command, *options = re.search(r"-m autocontrol (.+) %\*", launchers.LAUNCHERS[name][-1])[1].split()
    command = command.replace("-", "_")
    parser = load_command_class(get_commands()[command], command).create_parser("autocontrol", command)

    assert parser.parse_known_args(options)[1] == []
