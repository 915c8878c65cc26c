from datetime import timedelta

from backup.format import writing
from backup.restore import applying
from core import clock
from monitor import scheduler, task_editing
from monitor.models import Task, TaskRun
from monitor.models.task import Source, Trigger


def test_a_restored_run_is_ended_and_no_schedule_fires_until_a_person_resumes(transactional_db, tmp_path):
    task = Task.objects.create(name="Watched", platform="xhs", source=Source.COLLECTOR)
    task_editing.start(task, Trigger.SCHEDULED)
    Task.objects.update(next_run_at=clock.now() - timedelta(minutes=1))
    writing.write(tmp_path / "backup.zip", writing.Options())

    applying.restore(tmp_path / "backup.zip")
    scheduler.tick()

    assert list(TaskRun.objects.values_list("status", flat=True)) == ["interrupted"]
