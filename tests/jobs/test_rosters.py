import io
from datetime import timedelta

import pytest
from django.core.management import CommandError, call_command

from core import clock
from core.phrases import UserError
from devices.models import Device
from jobs.models import Job, Sheet
from jobs.progress.board import Board
from jobs.publishing import saving
from jobs.sheets import list_changes, sheet_editing
from jobs.spec import document
from tests.support.fleet import OPEN, check_in_job, load

pytestmark = [pytest.mark.django_db, pytest.mark.database, pytest.mark.slow]


def missing(job, moment=None):
    return Board(job, moment).summary()["missing"]


def with_note(value, **settings):
    data = check_in_job(**settings)
    for step in data["steps"][2]["for_each"]["steps"][0]["once"]["steps"]:
        if "input_text" in step:
            step["input_text"]["value"] = value
    return data


def test_each_account_types_its_own_text_and_only_the_imported_ones_act(fleet):
    phone = fleet.add("a", "b", "stranger")
    Device.objects.filter(pk=phone.device.pk).update(values={"desk": "7"})
    job = fleet.load(with_note("${hello} ${row.name} ${row.my_text} ${phone.desk}", parameters={"hello": "Hi"}))
    sheet_editing.put_table(
        sheet_editing.roster_of(job), "名单\n账号;昵称;My Text\na;张三;${hello}\nb;李四;早上好\n".encode("gbk")
    )

    fleet.run(job)

    assert {c.account: c.note for c in fleet.world.checkins} == {"a": "Hi 张三 ${hello} 7", "b": "Hi 李四 早上好 7"}
    assert [line.display_name for line in Board(job).lines] == ["张三", "李四"]


def test_an_account_whose_cell_is_empty_fails_before_it_acts(fleet):
    fleet.add("a", "b")
    job = fleet.load(with_note("${row.text}", roster=["a", {"identity": "b", "text": "mine"}]))

    (run,) = fleet.run(job)

    assert fleet.actions == {"b": 1}
    assert "row for a has no “text”" in str(run.reason)


def test_a_phone_with_one_row_knows_its_account(fleet):
    fleet.add("a", name="left")
    once = {"identity": "${row.identity}", "steps": [{"click_el": {"id": "checkin"}}]}
    job = fleet.load({"name": "J", "roster": [{"identity": "a", "phone": "left"}], "steps": [OPEN, {"once": once}]})

    fleet.run(job)

    assert Board(job).summary()["done"] == ["a"]


@pytest.mark.parametrize(("in_file", "expected"), [(None, ["x"]), (["a", "x"], ["a", "x"]), (["c"], ["c", "x"])])
def test_reloading_a_file_keeps_imported_rows_and_their_columns(in_file, expected):
    job = load(check_in_job(roster=["a", "b"]))
    sheet_editing.put_table(sheet_editing.roster_of(job), "identity,city\nx,Wuhan")

    saved = saving.save(document.from_data(check_in_job(roster=in_file) if in_file else check_in_job()))

    assert missing(job) == expected
    assert {"identity": "x", "city": "Wuhan"} in saving.dump(saved.job, whole=True)["roster"]
    assert any("1 imported rows" in str(warning) for warning in saved.warnings) == ("x" not in (in_file or []))


def test_a_roster_that_only_the_file_gave_goes_with_it():
    load(check_in_job(roster=["a"]))

    assert "roster" not in saving.dump(load(check_in_job()))


def test_an_emptied_roster_allows_nobody_even_after_a_reload(fleet):
    fleet.add("a")
    job = fleet.load(check_in_job())
    sheet_editing.put_table(sheet_editing.roster_of(job), "a")
    sheet_editing.remove(sheet_editing.roster_of(job), ["a"])

    fleet.run(fleet.load(check_in_job()))
    assert not fleet.actions

    list_changes.stop_using(job)
    fleet.run(job)
    assert fleet.actions == {"a": 1}


def test_a_dump_loads_on_another_site_with_nothing_lost():
    Device.objects.create(name="left", serial="1")
    job = load(check_in_job(parameters={"p": "007"}, pacing={"gap": "5m", "hours": "9:00-18:00"}))
    sheet_editing.put_table(sheet_editing.roster_of(job), "identity,name,phone,城市\n007,No,left,武汉\n1e3,,,")
    dumped = io.StringIO()
    call_command("job", "dump", job.name, stdout=dumped)
    before = saving.dump(job, whole=True)
    Job.objects.all().delete()

    assert saving.dump(load(dumped.getvalue()), whole=True) == before
    assert before["roster"] == [{"identity": "007", "name": "No", "phone": "left", "城市": "武汉"}, "1e3"]


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_a_roster_past_the_limits_of_a_job_is_dumped_and_loaded_whole(options, monkeypatch, tmp_path):
    for limit, value in {"MAX_BYTES": 2000, "MAX_VALUES": 200, "_LONG_ROSTER": 10}.items():
        monkeypatch.setattr(document, limit, value)
    job = load(check_in_job())
    notes = ["", "No", "a: b # c", 'x\n"y"\\', "早🌱", "a\x7f\x85\u2028\u202e\uffffz"]
    rows = [{"identity": f"{number:03}", "note": notes[number % 6]} for number in range(300)]
    sheet_editing.put_rows(sheet_editing.roster_of(job), rows)
    before = sheet_editing.as_data(sheet_editing.roster_of(job))
    with (path := tmp_path / "job").open("w", encoding="utf-8") as file:
        call_command("job", "dump", job.name, *options, stdout=file)
    Job.objects.all().delete()

    call_command("job", "load", path, stdout=io.StringIO())

    assert len(before) == 300 and sheet_editing.as_data(sheet_editing.roster_of(Job.objects.get())) == before


def test_rows_times_columns_are_limited_in_one_table_and_over_several(monkeypatch):
    monkeypatch.setattr("accounts.sheets.limits.MAX_CELLS", 4)
    sheet = sheet_editing.list_called("Wide")
    with pytest.raises(UserError, match="With 2 further columns, a roster or list has at most 2 rows"):
        sheet_editing.put_table(sheet, "item,a,b\n1,x,x\n2,x,x\n3,x,x")
    sheet_editing.put_table(sheet, "item,a,b\n1,x,x\n2,x,x")

    for more in ("item\n3", "item,c\n1,x"):
        with pytest.raises(UserError, match="at most"):
            sheet_editing.put_table(sheet, more)

    assert sheet_editing.as_data(sheet) == [{"item": item, "a": "x", "b": "x"} for item in "12"]


def test_a_dump_that_could_not_be_loaded_fails(monkeypatch):
    job = load(check_in_job(roster=["a", "b", "c"]))
    monkeypatch.setattr(document, "MAX_ROSTER_VALUES", 3)
    with pytest.raises(CommandError, match="--no-roster"):
        call_command("job", "dump", job.name)
    monkeypatch.undo()

    call_command("job", "dump", job.name, "--no-roster", stdout=(dumped := io.StringIO()))

    assert document.read(dumped.getvalue()).data["roster"] == {"stored": "true"}


def test_a_long_roster_stays_out_of_the_editor_and_survives_its_save(django_assert_max_num_queries):
    job = load(check_in_job())
    sheet_editing.put_table(sheet_editing.roster_of(job), "\n".join(map(str, range(1500))))

    assert saving.dump(job)["roster"] == {"stored": True}
    board = Board(load(document.write(saving.dump(job))))
    assert not board.complete
    assert "lines" not in vars(board)
    with django_assert_max_num_queries(10):
        assert board.counts["missing"] == 1500


def test_an_editor_left_open_does_not_bring_back_a_removed_account():
    job = load(check_in_job())
    sheet_editing.put_table(sheet_editing.roster_of(job), "a\nb")
    in_editor = saving.dump(job)

    sheet_editing.remove(sheet_editing.roster_of(job), ["b"])

    assert missing(load(in_editor)) == ["a"]


def test_a_past_period_keeps_the_roster_that_it_ended_with(set_clock):
    job, yesterday = load(check_in_job(roster=["a"])), clock.now()
    set_clock(yesterday + timedelta(days=1))

    sheet_editing.put_table(sheet_editing.roster_of(job), "b", replace=True)

    assert (missing(job, yesterday), missing(job)) == (["a"], ["b"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("identity,name\nx,1\n,2", "Row 3: The identity is empty"),
        ("identity,name\nx,1\nx,2", "Row 3: “x” is also in an earlier row"),
        ("identity,phone\nx,\ny,nowhere", "Row 3: No phone has the name"),
        ("identity\n", "no rows"),
    ],
)
def test_one_bad_row_changes_nothing(text, cause):
    job = load(check_in_job(roster=["a"]))

    with pytest.raises(UserError, match=cause):
        sheet_editing.put_table(sheet_editing.roster_of(job), text, replace=True)

    assert missing(job) == ["a"]


def list_job(identity, **settings):
    steps = [OPEN, {"input_text": {"id": "note", "value": "${post.text}"}}, {"click_el": {"id": "checkin"}}]
    each = {"list": "Posts", "as": "post", "steps": [{"once": {"identity": identity, "steps": steps}}]}
    read = {"read_el": {"id": "account_id", "pattern": "ID: (.+)", "as": "account"}}
    return {"name": "List", "steps": [OPEN, read, {"for_each_item": each}], **settings}


@pytest.fixture
def posts():
    sheet_editing.put_table(sheet_editing.list_called("Posts"), "item,text\np1,one\np|2,two")
    return Sheet.objects.work_list("Posts")


def test_items_are_done_once_in_all_and_a_new_one_shows_as_missing(fleet, posts):
    fleet.add("a")
    fleet.add("b")
    job = fleet.load(list_job("${post}"))
    assert missing(job) == ["p1", "p|2"]

    fleet.run(job)
    assert Board(job).complete
    assert fleet.run(job) == []
    sheet_editing.put_table(posts, "item,text\np3,three")
    assert missing(job) == ["p3"]
    fleet.run(job)

    assert sorted(checkin.note for checkin in fleet.world.checkins) == ["one", "three", "two"]


def test_items_are_done_once_per_account(fleet, posts, monkeypatch):
    fleet.add("a")
    fleet.add("stranger")
    job = fleet.load(list_job(["${account}", "${post}"], roster=["a", "z"]))

    fleet.run(job)
    fleet.run(job)

    assert sorted((c.account, c.note) for c in fleet.world.checkins) == [("a", "one"), ("a", "two")]
    assert missing(job) == ["z | p1", "z | p\\|2"]
    monkeypatch.setattr("jobs.progress.expected.MAX_PAIRS", 1)
    assert missing(job) == ["z"]


def test_a_list_must_exist_and_cannot_be_deleted_while_in_use(posts):
    with pytest.raises(UserError, match="account before the item"):
        load(list_job(["${post}", "${account}"]))
    load(list_job("${post}"))
    with pytest.raises(UserError, match="used by List"):
        sheet_editing.delete_list(posts)

    load({"name": "List", "steps": [OPEN]})
    sheet_editing.delete_list(posts)
    with pytest.raises(UserError, match="no work list named “Posts”"):
        load(list_job("${post}"))


def test_a_heading_in_another_case_updates_the_column_that_is_there():
    job = load(check_in_job())
    sheet_editing.put_table(sheet_editing.roster_of(job), "identity,first_name,price $\na,Ann,1")

    sheet_editing.put_table(sheet_editing.roster_of(job), "IDENTITY,First Name,price ¥\na,Anna,7")

    assert sheet_editing.as_data(sheet_editing.roster_of(job)) == [
        {"identity": "a", "first_name": "Anna", "price $": "1", "price ¥": "7"}
    ]
