"""Edit a task, with plain fields for its schedule."""

import re
from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _
from unfold import widgets

from core.phrases import UserError
from jobs.models import Job
from jobs.spec.schedule import DAY_LABELS, Schedule
from monitor import task_editing
from monitor.ingest import platforms
from monitor.models import Task
from monitor.models.task import Source

DAYS = {day: _(name) for day, name in DAY_LABELS.items()}


class TaskForm(forms.ModelForm):
    # Declared here, because the stock one comes with pop-ups for editing, which jobs don't have.
    job = forms.ModelChoiceField(
        Job.objects.all(), label=_("Job"), required=False, widget=widgets.UnfoldAdminSelectWidget
    )
    pasted = forms.CharField(
        label=_("Add targets"),
        required=False,
        widget=widgets.UnfoldAdminTextareaWidget(attrs={"rows": 4}),
        help_text=_("Links, share texts or ids, one on each line."),
    )
    repeat = forms.ChoiceField(
        label=_("Run"),
        required=False,
        choices={"": _("By hand"), "every": _("At an interval"), "daily": _("Daily"), "weekly": _("Weekly")},
        widget=widgets.UnfoldAdminSelectWidget,
    )
    minutes = forms.IntegerField(
        label=_("Interval, in minutes"), required=False, initial=360, widget=widgets.UnfoldAdminIntegerFieldWidget
    )
    days = forms.MultipleChoiceField(
        label=_("Days"), required=False, choices=DAYS, widget=widgets.UnfoldAdminCheckboxSelectMultipleWidget
    )
    times = forms.CharField(
        label=_("Time"),
        required=False,
        initial="09:00",
        widget=widgets.UnfoldAdminTextInputWidget,
        help_text=_("A daily task can have several: 09:00, 18:30."),
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if isinstance(jobs := self.fields.get("job"), forms.ModelChoiceField):
            jobs.queryset = Job.objects.filter(archived_at=None) | Job.objects.filter(pk=self.instance.job_id)
        self.initial.update(_as_fields(self.instance))

    def clean(self) -> dict[str, Any]:
        """Drop what the fields that are hidden for this source still hold. Nobody could see an error about them."""
        data = self.cleaned_data
        hidden: dict[str, Any] = {}
        if data.get("source") != Source.JOB:
            hidden["job"] = None
        if data.get("source") == Source.FILES:
            hidden["repeat"] = ""
            hidden |= {name: getattr(self.instance, name) for name in ("timeout", "comment_limit") if name not in data}
        if (data | hidden).get("repeat") != "every":
            hidden["minutes"] = None
        for name in hidden:
            self.errors.pop(name, None)
        super().clean()
        return data | hidden

    def full_clean(self) -> None:
        """Check the task as a whole. In `clean`, the instance does not have the new values yet."""
        super().full_clean()
        if not self.is_bound or self.errors:
            return
        task, data = self.instance, self.cleaned_data
        times = re.split(r"[\s,，]+", data["times"])
        schedules = {
            "every": (data["minutes"] or 0) * 60,
            "daily": times,
            "weekly": {"days": data["days"], "at": data["times"]},
        }
        task.schedule = {data["repeat"]: schedules[data["repeat"]]} if data["repeat"] else {}
        try:
            task_editing.check(task)
        except UserError as problem:
            self.add_error(None, str(problem))
            return
        try:
            task_editing.read_targets(data["pasted"], platforms.normalise(task.platform), task.mode)
        except UserError as problem:
            self.add_error("pasted", str(problem))


def _as_fields(task: Task) -> dict[str, Any]:
    if not task.schedule:
        return {}
    schedule = Schedule.model_validate(task.schedule)
    if schedule.every:
        return {"repeat": "every", "minutes": round(schedule.every / 60)}
    if schedule.weekly:
        return {"repeat": "weekly", "days": schedule.weekly.days, "times": f"{schedule.weekly.at:%H:%M}"}
    return {"repeat": "daily", "times": ", ".join(f"{at:%H:%M}" for at in schedule.daily or [])}
