import json
from concurrent.futures import ThreadPoolExecutor
from io import StringIO

import pytest
from django.contrib.auth.models import User
from django.core.management import CommandError, call_command, get_commands

from autocontrol import PACKAGES, command_list
from tests.support.ports import free_port


def reset_password(*arguments):
    call_command("reset_password", *arguments, "--json", stdout=(output := StringIO()))
    return json.loads(output.getvalue())


def test_help_describes_every_command_without_touching_the_data_folder(make_site):
    site = make_site(empty=True)

    listed = [line.split(maxsplit=1) for line in site.command("--help").stdout.splitlines() if line.startswith("  ")]

    assert listed[0][0] == "serve"
    assert "reset-password" in dict(listed)
    assert list(site.folder.iterdir()) == []


def test_help_lists_our_commands_and_no_others():
    ours = {name for name, app in get_commands().items() if app in PACKAGES}

    assert set(command_list.summaries()) == ours - {"makemessages"}


def test_commands_that_race_for_an_empty_database_all_succeed(make_site):
    site = make_site(empty=True)

    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(lambda _: site.json("reset-password"), range(3)))

    assert [answer["username"] for answer in answers] == ["admin"] * 3


def test_a_database_in_use_is_upgraded_only_by_serve(site):
    site.command("migrate", "sessions", "zero", "--skip-checks")

    assert "autocontrol serve" in site.command("reset-password", check=False).stderr
    site.serve("--no-web")
    assert site.json("reset-password")["username"] == "admin"


@pytest.mark.parametrize(
    ("arguments", "variables", "cause"),
    [
        (["srve"], {}, "no command 'srve'. Did you mean 'serve'?"),
        (["--json", "steps", "#7"], {}, "There is no run 7."),
        (["job", "run"], {"LANGUAGE": "zh"}, "缺少参数：NAME"),
        (["reset-password", "--jsno"], {}, "--jsno"),
        (["reset-password", "张三\x1b[2J"], {"PYTHONIOENCODING": "cp1252"}, r"no user 张三\x1b[2J"),
        (["serve"], {"TIME_ZONE": "Beijing"}, "not a time zone"),
        (["reset-password"], {"DATABASE_URL": "sqlite:///no/such/folder"}, "The database can't be used"),
    ],
)
def test_an_error_is_one_line(site, arguments, variables, cause):
    site.env |= variables

    done = site.command(*arguments, check=False)

    assert (done.returncode != 0, done.stdout, done.stderr.count("\n")) == (True, "", 1)
    assert cause in done.stderr


def test_a_database_server_that_is_down_is_one_line(site):
    pytest.importorskip("MySQLdb")
    site.env["DATABASE_URL"] = f"mysql://root@127.0.0.1:{free_port()}/autocontrol"

    error = site.command("serve", "--no-web", check=False).stderr

    assert error.startswith("Error: The database can't be used")
    assert error.count("\n") == 1


def test_a_reset_gives_the_administrator_a_password_that_works(db):
    User.objects.create_user("viewer")
    boss = User.objects.create_superuser("boss")

    answer = reset_password()

    boss.refresh_from_db()
    assert answer["username"] == "boss"
    assert boss.check_password(answer["password"])
    with pytest.raises(CommandError, match="boss, viewer"):
        reset_password("bos")


def test_a_reset_lifts_a_lock_out(client, admin_user, settings):
    def log_in(password):
        client.post("/admin/login/", {"username": "admin", "password": password})
        return "_auth_user_id" in client.session

    settings.AXES_FAILURE_LIMIT = 2
    for _ in range(2):
        log_in("wrong")
    assert not log_in("password")

    assert log_in(reset_password()["password"])


def test_a_terminals_low_limit_on_open_files_is_raised(site):
    resource = pytest.importorskip("resource")
    site.program = ["sh", "-c", 'ulimit -S -n 256 && exec "$@"', "sh", *site.program]

    limit = site.python("import resource; print(resource.getrlimit(resource.RLIMIT_NOFILE)[0])")

    assert int(limit) == min(10_240, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
