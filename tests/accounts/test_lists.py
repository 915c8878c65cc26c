"""Account lists that jobs share, and the states that hold in all of them."""

import io
from datetime import timedelta

import openpyxl
import pytest
from django.core.management import CommandError

from accounts import headings, lists, states
from accounts.models import Account, AccountList
from accounts.sheets import editing
from backup import backup_store
from backup.format import writing
from backup.restore import applying
from core import clock
from core.access import apikeys
from core.phrases import UserError
from core.tabular import table_writer
from devices.models import Device
from jobs.progress.board import Board
from jobs.publishing import revisions, saving
from jobs.runner import claiming
from jobs.sheets import job_accounts, list_changes, sheet_editing
from jobs.spec import document
from tests.jobs.test_job_data_routes import command
from tests.support.fleet import check_in_job, load

pytestmark = [pytest.mark.django_db, pytest.mark.database]


def put(name, text, **options):
    editing.put_table(account_list := lists.list_called(name), text, **options)
    return account_list


def save(**settings):
    saved = saving.save(document.from_data(check_in_job(**settings)), allow_copy=True)
    return saved.job, " ".join(map(str, saved.warnings))


def statuses(job, moment=None):
    return {line.identity: line.status for line in Board(job, moment).lines}


@pytest.fixture
def staff():
    return put("Staff", "账号,负责人,状态,城市\na,Ann,正常,武汉\nb,Ann,暂停,\nc,Bo,掉线,武汉\nd,Bo,已停用,Bonn")


def test_only_active_accounts_act_and_a_signed_out_one_is_missing(fleet, staff):
    fleet.add("a", "b", "c", "d", "stranger")
    jobs = [save(name=name, key=name, accounts="Staff")[0] for name in ("One", "Two")]

    fleet.run(jobs[0])

    assert fleet.actions == {"a": 1}
    assert statuses(jobs[0]) == {"a": "done", "b": "paused", "c": "missing", "d": "retired"}
    assert Board(jobs[1]).summary()["missing"] == ["a", "c"]


@pytest.mark.parametrize("after_claim_of", ["a", "b"])
def test_a_state_holds_in_a_run_that_has_started(fleet, monkeypatch, after_claim_of):
    fleet.add("a", "b")
    staff, claim = put("Staff", "a\nb"), claiming.claim_identity

    def pause_b_meanwhile(run, block, identity):
        result = claim(run, block, identity)
        if identity == after_claim_of:
            states.set_state(staff.get_account("b"), "paused")
        return result

    monkeypatch.setattr(claiming, "claim_identity", pause_b_meanwhile)
    fleet.run(job := save(accounts="Staff")[0])

    assert (fleet.actions, statuses(job)) == ({"a": 1}, {"a": "done", "b": "paused"})


def test_a_past_period_keeps_its_list_and_states(staff, set_clock):
    job, yesterday = save(accounts="Staff")[0], clock.now()
    before = statuses(job)
    set_clock(yesterday + timedelta(days=1))

    states.set_state(staff.get_account("a"), "retired")
    put("Staff", "account,state\na,paused\nb,active")
    put("Other", "z")
    job = save(accounts="Other")[0]
    lists.delete(staff)

    assert (statuses(job, yesterday), statuses(job)) == (before, {"z": "missing"})


def test_changing_a_jobs_list_names_who_stops_and_who_starts(staff):
    save(accounts="Staff")
    put("Other", "b\nc")

    warnings = save(accounts="Other")[1]

    assert "no longer act in this job, and are not counted as missing: a." in warnings
    assert "paused or retired in Staff, and now act in this job: b." in warnings
    assert "so any account may act" in save()[1]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"accounts": "Stuff"}, "no account list named “Stuff”. Lists: Staff"),
        ({"accounts": None}, "name of an account list"),
        ({"accounts": "Staff", "roster": ["a"]}, "no “roster” beside it"),
    ],
)
def test_a_bad_accounts_key_is_refused(staff, settings, cause):
    with pytest.raises(UserError, match=cause):
        save(**settings)


def test_a_list_in_use_can_be_renamed_and_rolled_back_to_but_not_deleted(staff):
    save(accounts="Staff")
    job = save(accounts="Staff", description="Edited")[0]

    assert job.name in str(lists.rename(staff, "Team")[0])
    job = revisions.roll_back(job, 1).job

    assert (saving.dump(job)["accounts"], job_accounts.list_of(job.pk)) == ("Team", staff)
    with pytest.raises(UserError, match="used by"):
        lists.delete(staff)
    with pytest.raises(UserError, match="already an account list"):
        lists.rename(put("Other", "z"), "Team")


def test_a_shared_roster_keeps_its_states_and_outlives_an_old_file():
    job = save(roster=["a", "b"])[0]
    states.set_state(sheet_editing.roster_of(job).get_account("b"), "retired")

    command("roster", "share", job.name, "Staff")

    assert (
        statuses(save(name="Two", key="two", accounts="Staff")[0]) == statuses(job) == {"a": "missing", "b": "retired"}
    )
    assert "goes on using" in save()[1]
    with pytest.raises(UserError, match="Write “accounts: Staff”"):
        save(roster=["a", "b"])
    assert saving.dump(job)["accounts"] == "Staff"
    list_changes.stop_using(job)
    assert (job_accounts.list_of(job.pk), Account.objects.current().count()) == (None, 2)


def test_loading_a_job_file_undoes_no_state():
    job = save(roster=[{"identity": "a", "state": "paused"}, "b"])[0]
    old = saving.dump(job, whole=True)
    states.set_state(sheet_editing.roster_of(job).get_account("b"), "retired")

    assert statuses(load(old)) == {"a": "paused", "b": "retired"}


def test_a_rosters_column_of_other_states_stays_text():
    roster = sheet_editing.roster_of(save()[0])
    editing.put_table(roster, "identity,state\na,Ohio")
    states.set_state(roster.get_account("a"), "paused")

    assert editing.as_data(roster) == [{"identity": "a", "account state": "paused", "state": "Ohio"}]
    assert not editing.put_table(roster, table_writer.xlsx(*editing.resource_for(roster).stream(roster.current_rows())))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("account,state\nx,active\ny,pasued", "Row 3: “pasued” is not an account's state"),
        (f"account,owner\nx,{'o' * 201}", "holds up to 200 characters"),
        ("account,state\nx,paused\nx,retired", "also in an earlier row"),
    ],
)
def test_a_bad_file_makes_no_list(text, cause):
    with pytest.raises(UserError, match=cause):
        put("New", text)

    assert not AccountList.objects.exists()


@pytest.mark.parametrize(
    ("secret", "heading"),
    [
        (True, each)
        for each in ("Password", "登录密码", "支付密码", "pwd", "PIN", "payPin", "PIN码", "ＰＩＮ", "口令", "token")
    ]
    + [(False, each) for each in ("shipping", "Secretary", "Pinyin", "passport", "tokens earned", "验证状态", "spin")],
)
def test_secret_headings(secret, heading):
    assert headings.is_secret(heading) == secret


def test_the_command(tmp_path):
    Device.objects.create(name="left", serial="1")
    (file := tmp_path / "staff.csv").write_text("账号,负责人,2027\n007,Ann,x\n8,Bo,y\n", encoding="gbk")
    assert command("account", "import", "Staff", file)["added"] == 2

    command("account", "set", "Staff", "007", "--state", "signed_out", "--phone", "left", "--value", "城市=武汉")

    row = {"identity": "007", "name": "", "phone": "left", "owner": "Ann", "state": "signed_out", "2027": "x"}
    for chosen in (["--state", "掉线"], ["--owner", "Ann"], ["--value", "2027=x"], ["--value", "城市=武汉"]):
        assert command("account", "list", "Staff", *chosen) == [row | {"城市": "武汉"}]
    assert command("account", "columns", "Staff", "--remove", "城市") == [{"name": "2027", "secret": False}]
    with pytest.raises(CommandError, match="has no account “9”"):
        command("account", "set", "Staff", "8", "9", "--state", "paused")
    assert command("account", "list", "Staff", "--state", "paused") == []
    command("account", "rename", "Staff", "Team")
    assert command("account", "lists") == [{"name": "Team", "size": 2, "jobs": []}]
    command("account", "delete", "Team")
    assert command("account", "lists") == []


def test_the_api(client):
    client.defaults["HTTP_AUTHORIZATION"] = f"Bearer {apikeys.create('program', ['write'])[1]}"

    def send(method, path, body=None):
        reply = getattr(client, method)(f"/api/{path}", body, content_type="application/json")
        assert reply.status_code == 200, reply.text
        return reply.json()

    staff = f"account-lists/{send('post', 'account-lists', {'name': 'Staff'})['id']}"
    send("post", f"{staff}/import?secret=card", "account,card,city\na,1111,Ayr\nb,,Bonn")
    assert send("post", f"{staff}/state", {"keys": ["a"], "state": "paused"}) == {"changed": 1}
    (found,) = send("get", f"{staff}/accounts", {"column": "city", "value": "Ayr"})["items"]

    assert (found["state"], found["values"]) == ("paused", {"city": "Ayr", "card": "***"})
    edited = send("patch", f"accounts/{found['id']}", {"owner": "Ann", "values": {"card": ""}})
    assert (edited["owner"], edited["values"]) == ("Ann", {"city": "Ayr"})
    assert send("get", staff)["secret_columns"] == ["card"]


@pytest.mark.parametrize(
    ("query", "found"),
    [("q=武", "ac"), ("state=paused", "b"), ("owner=Bo", "cd"), ("column=城市&value=Bonn", "d"), ("value=x", "")],
)
def test_the_panel_filters_accounts_and_exports_them(staff, admin_client, query, found):
    put("Other", "z")
    url = f"/admin/accounts/account/%s?list={staff.pk}&{query}"

    assert "".join(map(str, admin_client.get(url % "").context["cl"].result_list)) == found
    lines = admin_client.get(f"{url % 'export/'}&csv=1").getvalue().decode("utf-8-sig").splitlines()
    assert "".join(line[0] for line in lines[1:]) == found


def test_bulk_actions_take_the_filtered_accounts_and_ask_before_removing(staff, admin_client):
    def act(action, **more):
        chosen = {"action": action, "select_across": "1", "_selected_action": staff.get_account("a").pk}
        return admin_client.post("/admin/accounts/account/?owner=Bo", chosen | more)

    act("set_paused")
    assert "c, d" in act("remove").text
    act("set_owner", confirmed="", owner="Cy")

    assert list(staff.current_rows().values_list("owner", "state"))[1:] == [("Ann", "paused"), *[("Cy", "paused")] * 2]


def test_a_form_left_open_undoes_no_other_change(staff, admin_client):
    url = f"/admin/accounts/account/{staff.get_account('a').pk}/change/"
    form = admin_client.get(url).context["adminform"].form
    shown = {f"{prefix}{field.name}": field.value() or "" for field in form for prefix in ("", "initial-")}
    lists.edit(staff, ["a"], state="retired", values={"城市": "Ayr"})

    assert admin_client.post(url, shown | {"owner": "Cy"}).status_code == 302

    assert staff.current_rows().values_list("owner", "state", "values")[0] == ("Cy", "retired", {"城市": "Ayr"})


@pytest.mark.slow
def test_a_restore_makes_no_account_act_again(transactional_db):
    staff = put("Staff", "a\nb")
    backup = backup_store.add(backup_store.Kind.BEFORE_RESTORE, writing.Options(largest_file=0))
    states.set_state(staff.get_account("b"), "retired")
    lists.rename(staff, "Team")

    applying.restore(backup)

    assert [row["state"] for row in editing.as_data(lists.list_called("Staff"))] == ["active", "retired"]


def workbook(rows, *merged):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append([None, *row])
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(content := io.BytesIO())
    return content.getvalue()


def test_a_merged_cell_counts_for_each_of_its_rows():
    rows = [["a", "张三", "停用"], ["b"], ["c", None, "正常"], ["d"], ["e", "李四"], ["f"], ["合计", 6]]

    staff = put(
        "Staff", workbook([[], ["员工"], ["账号", "负责人", "状态"], *rows], "B2:D2", "C4:C6", "D4:D5", "C8:C9")
    )

    assert [*staff.current_rows().values_list("owner", "state")] == [
        *[("张三", "retired")] * 2,
        *[(owner, "active") for owner in ("张三", "", "李四", "李四")],
    ]


def test_the_second_row_of_a_merged_header_is_no_account():
    with pytest.raises(UserError, match="Row 2"):
        put("Staff", workbook([["账号", "登录"], [None, "密码"], ["a", "correct horse"]], "B1:B2"))


@pytest.mark.parametrize(
    "footer",
    ["合计,1\n制表人：王五,审核：赵六", "账号总数,1", "注：每月更新,", "Prepared by: Ann,\n导出时间：2030-03-04,"],
)
def test_a_footer_is_no_account(footer):
    staff = put("Staff", f"账号,负责人\nnote:1,\n10001,张三\n{footer}")

    assert [account.identity for account in staff.current_rows()] == ["note:1", "10001"]
