from monitor import task_editing
from monitor.models import Alias, Tag, Task
from tests.monitor.conftest import comment, post, push


def make():
    task = task_editing.save(Task(name="sample", platform="sample", source="collector"), "someone")
    Tag.objects.create(name="sample").taggings.create(platform="sample", post_key="a")
    Alias.objects.create(platform="sample", kind="creator", key="me", text="Me")
    push(task, post("a", 10))
    push(task, post("a", 500, hour=1), comment("c", "a"), {"creator_id": "me", "fans": 5})
    return {"task_id": task.pk}
