import pytest
from django.db import connection

from core.db import environment_stamp
from core.models import Deployment
from core.phrases import UserError

pytestmark = pytest.mark.database


@pytest.fixture
def deployed(db, settings, monkeypatch):
    def deploy(declared, name, stamped, declared_name=""):
        settings.DEPLOY_ENV, settings.DEPLOY_DATABASE = declared, declared_name
        Deployment.objects.update_or_create(pk=1, defaults={"environment": stamped, "time_zone": "UTC"})
        server = {"vendor": "mysql", "settings_dict": {"NAME": name}}
        real = {"introspection": connection.introspection, "cursor": connection.cursor}
        monkeypatch.setattr(environment_stamp, "connection", type("Named", (), server | real))

    return deploy


@pytest.mark.parametrize(
    ("declared", "name", "stamped", "cause"),
    [
        ("dev", "auto_control", "prod", "DEPLOY_ENV differs"),
        ("prod", "auto_control_dev", "prod", "name differs"),
        ("prod", "other", "", "name differs"),
        ("dev", "auto_control_dev", "prod", "stamp differs"),
        ("production", "auto_control", "prod", "must be dev or prod"),
    ],
)
def test_the_one_that_differs_is_named_and_the_stamp_is_left(deployed, declared, name, stamped, cause):
    deployed(declared, name, stamped)

    with pytest.raises(UserError, match=cause):
        environment_stamp.check()
    assert environment_stamp.stamp()["environment"] == stamped


def test_a_database_with_a_declared_name_is_stamped_once(deployed):
    deployed("prod", "phones", "", declared_name="phones")

    environment_stamp.check()
    first = environment_stamp.stamp()
    environment_stamp.check()

    assert environment_stamp.stamp() == first
    assert first["environment"] == "prod"
    assert first["deployment_id"] and first["stamped_at"]


def test_stamping_again_does_not_excuse_a_wrong_name(deployed):
    deployed("dev", "auto_control", "prod")

    with pytest.raises(UserError, match="name differs"):
        environment_stamp.restamp()


def test_real_processes_refuse_before_any_migration_until_the_database_is_stamped_again(make_site):
    site = make_site(empty=True)
    site.env |= {"DEPLOY_ENV": "prod", "DEPLOY_DATABASE": site.database.url.rpartition("/")[2]}
    site.command("migrate", "core", "--skip-checks")
    applied = site.sql("SELECT COUNT(*) FROM django_migrations")
    site.env["DEPLOY_ENV"] = "dev"

    for arguments in (["migrate", "--skip-checks"], ["serve", "--no-web"], ["dumpdata", "core.Deployment"]):
        refused = site.command(*arguments, check=False)
        assert refused.returncode == 1
        [line] = refused.stderr.splitlines()
        assert "stamp differs: it is prod" in line
    assert site.sql("SELECT COUNT(*) FROM django_migrations") == applied

    assert site.json("stamp", "set")["environment"] == "dev"
    assert site.json("stamp", "show")["deployment_id"]
    site.command("dumpdata", "core.Deployment")
