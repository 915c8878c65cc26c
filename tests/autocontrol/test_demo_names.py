"""What AutoControl itself names, it names in the user's language."""

from django.utils import translation

from accounts.models import Account
from autocontrol.demo import farm
from jobs.models import Calendar


def test_the_demo_has_chinese_names_and_still_taps_the_apps_own_ids(db):
    with translation.override("zh-hans"):
        job = farm.load_examples()

    assert (job.name, [block.name for block in job.spec.blocks]) == ("早间任务", ["签到", "领奖励", "浇水", "收取"])
    assert all(f"id='{name}'" in repr(job.spec.steps) for name in ("checkin", "water", "collect", "points"))
    assert set(Account.objects.values_list("owner", flat=True)) == {"一组", "二组"}


def test_the_ready_made_calendar_shows_in_chinese_and_keeps_its_name_for_job_files(db):
    Calendar.objects.ensure_one()

    with translation.override("zh-hans"):
        assert str(Calendar.objects.get_by_name("Workdays")) == "工作日"
