import os
from pathlib import Path

import pytest

from core.secrets import vault
from jobs.publishing import saving
from jobs.spec import document
from jobs.steps import reference
from jobs.steps.base import Step, step_types

DOCS = Path(__file__).resolve().parents[2] / "docs"
RECIPES = {
    document.read(text).data["name"]: text
    for text in (file.read_text(encoding="utf-8") for file in sorted(DOCS.parent.glob("fixtures/recipes/*.yaml")))
}
ACCOUNTS = [f"user{number}" for number in range(13)]
# What the phone and the web server show once a recipe has run twice.
RESULTS = {
    "Every account": lambda phone, web: [checkin.account for checkin in phone.world.checkins] == ACCOUNTS,
    "Dark mode": lambda phone, web: phone.app.switches["dark_mode"],
    "One row": lambda phone, web: [post.title for post in phone.app.posts if post.liked] == ["Post 12"],
    "Followers": lambda phone, web: phone.app.note.text == "15000 followers",
    "Patient start": lambda phone, web: len(phone.world.checkins) == 1 and not phone.display.on,
    "Report": lambda phone, web: [b'"user0"' in request.body for request in web.requests] == [True],
}


def test_the_reference_is_current():
    page = DOCS / "reference/steps.md"
    current = page.read_text(encoding="utf-8").partition(reference.MARK)[0] + reference.render()
    if os.environ.get("UPDATE_DOCS"):
        page.write_text(current, encoding="utf-8")

    assert page.read_text(encoding="utf-8") == current, "Run this test with UPDATE_DOCS=1."


def test_every_step_has_what_a_form_needs():
    fields = {f"{name}.{key}": field for name, step in step_types.items() for key, field in step.model_fields.items()}

    assert [name for name, field in fields.items() if not field.description] == []
    assert [name for name, step in step_types.items() if step.icon == Step.icon] == []
    assert all(step.model_json_schema(by_alias=True) for step in step_types.values())


@pytest.mark.parametrize("name", RECIPES)
def test_a_recipe_does_what_it_says(stage, web, name):
    vault.store("report", f"{web.url}/report")
    stage.phone.app.accounts, stage.phone.app.account = ACCOUNTS, ACCOUNTS[0]
    saved = saving.save(document.read(RECIPES[name]))

    for _ in range(2):
        (run,) = stage.fleet.run(saved.job)
        assert run.status == "success", str(run.reason)

    assert saved.warnings == []
    assert RESULTS[name](stage.phone, web)
