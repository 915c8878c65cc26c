"""Rosters and work lists as people save and paste them."""

import io

import openpyxl
import pytest
from django.core.management import CommandError
from hypothesis import given, settings
from hypothesis import strategies as st

from accounts.resources import AccountResource
from accounts.sheets import column_detection
from core.access import apikeys
from core.tabular import table_writer
from core.tabular.importing import Changes, UnclearColumn
from core.tabular.table_reader import BadTable
from devices.models import Device
from jobs.models import Job
from jobs.sheets import sheet_editing
from tests.jobs.test_job_data_routes import command
from tests.support.browser import assert_accessible, log_in, screenshot
from tests.support.fleet import check_in_job, load

pytestmark = pytest.mark.django_db

TWO = [{"identity": "10001", "name": "张三"}, {"identity": "10002", "name": "李四"}]
UNCLEAR = "部门,编码,姓名\n销售,10001,张三\n售后,10002,李四\n"


@pytest.fixture
def roster():
    return sheet_editing.roster_of(load(check_in_job()))


def put(sheet, text, **options):
    warnings = sheet_editing.put_table(sheet, text, **options).warnings
    return sheet_editing.as_data(sheet), " ".join(map(str, warnings))


def keys(sheet):
    return [*map(str, sheet.current_rows().model.objects.current().order_by("pk"))]


def test_marks_wide_digits_and_excels_ways_to_keep_zeros_are_not_part_of_an_account(roster):
    text = 'identity,name\n\u202a138 0001\u202c,A\n12\u200b,B\n12,B\n\u200b,\n１３,C\n="007",D\n"=""08""",E\n\'09,F\n'

    assert "counted once: 1" in put(roster, text.encode())[1]
    assert keys(roster) == ["1380001", "12", "13", "007", "08", "09"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("账号,姓名\n10001,张三\n10002,李四\n合计,2", "Row 4 (合计, 2)"),
        ("账号,姓名\n10001,张三\n小 计：,1人\n10002,李四\n,共2人", "Row 3 (小 计：, 1人)"),
        ("account,name\n10001,张三\n10002,李四\nTotal: 2 accounts", "Row 4"),
        ("账号,姓名\n10001,张三\n账号,姓名\n10002,李四", "Row 3 (账号, 姓名)"),
        ("10001,张三\n10002,李四\n合计", "Row 3"),
        ("工号,姓名\n10001,张三\n10002,李四", "“工号” was taken"),
        ("名单\n导出于,2030-01-01\nUser name;Name\n10001;张三\n10002;李四".replace(",", ";"), "“User name” was taken"),
        ("账号,姓名\n---,---\n10001,张三\n10002,李四", "Row 2 (---, ---)"),
        ("1月名单\n10001,张三\n10002,李四", "Row 1 (1月名单)"),
        ("sep=;\n10001;张三\n10002;李四", "No header"),
        ("10001，张三\n10002，李四", "No header"),
        ("10001，张三\n10002,李四", "No header"),
        (",10001,张三\n,10002,李四", "No header"),
        ("账号，姓名\n10001，张三\n10002,李四", ""),
        ("identity,name\n10001， 张三\n10002,李四", ""),
    ],
)
def test_a_table_gives_its_accounts_and_says_what_it_assumed(roster, text, said):
    rows, warnings = put(roster, text)

    assert rows == TWO
    assert said in warnings if said else not warnings


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ID,Username,Name\n1,ann01,Ann\n2,bo02,Bo", ["ann01", "bo02"]),
        ("ID,账号\n7,10001\n3,10002", ["10001", "10002"]),
        ("ID,Username\n10001,ann\n10002,bo", ["10001", "10002"]),
        ("id\n1\n2", ["1", "2"]),
        ("identity,name\n1,Ann\n2,Bo", ["1", "2"]),
        ("identity,points\ntotal,5\nsum,7\nann,3", ["total", "sum", "ann"]),
        ("identity,name\nann,Ann\nTotal,Tom", ["ann", "Total"]),
        ("ann\ntotal5", None),
        ("ann\nbo\nuser\ntotal5", ["ann", "bo", "user", "total5"]),
        ("测试账号\n正式账号", ["测试账号", "正式账号"]),
        ("1\n2,b\n", ["1", "2,b"]),
        ("```csv\n1\n```", ["1"]),
        ("5\ta,b,c\n2", ["5", "2"]),
        ("1,Ann\n2,Bo", None),
        ("1,ann01,Ann\n2,bo02,Bo", None),
        ("ID,Name\n1,Ann\n2,Bo", None),
        ("工号,手机号\n10001,13800010001", None),
        ("会员\n10001\n10002", None),
        ("1月名单\n10001\n10002", None),
        ("10001,Ann\tLee\n10002,Bo", ["10001", "10002"]),
        ("10001\tLee, Ann\n10002\tLi, Bo", ["10001", "10002"]),
        ("名单\n会员,等级\nA01,金\nA02,银", None),
        ("微信号\nann\nbo", None),
        (UNCLEAR, None),
    ],
)
def test_the_account_column_is_found_or_asked_for(roster, text, expected):
    if expected is None:
        with pytest.raises(UnclearColumn, match=r"which column has the accounts.*--column"):
            put(roster, text)
    else:
        put(roster, text)

    assert keys(roster) == (expected or [])


@pytest.mark.parametrize(
    ("text", "column", "first"),
    [
        (UNCLEAR, "编码", {"identity": "10001", "name": "张三", "部门": "销售"}),
        (UNCLEAR, "2", {"identity": "10001", "name": "张三", "部门": "销售"}),
        ("账号,姓名\n10001,张三", "姓名", {"identity": "张三", "账号": "10001"}),
        ("identity,Login\n1,ann", "login", {"identity": "ann", "identity 2": "1"}),
        ("会员\n10001", "会员", {"identity": "10001"}),
        ("1月名单\n10001\n10002", "1月名单", {"identity": "10001"}),
        ("ann\nbo2", "1", {"identity": "ann"}),
        ("1,ann01,Ann\n2,bo02,Bo", "2", {"identity": "ann01", "name": "Ann"}),
        ("张三,10001", "2", {"identity": "10001", "name": "张三"}),
    ],
)
def test_a_picked_column_has_the_accounts(roster, text, column, first):
    assert put(roster, text, column=column)[0][0] == first


def test_a_workbooks_cover_page_is_passed_over(roster):
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Staff"])
    listed = book.create_sheet()
    for row in (["工号", "姓名"], ["10001", "张三"], ["10002", "李四"]):
        listed.append(row)
    book.save(content)

    assert put(roster, content.getvalue())[0] == TWO


def test_a_first_row_that_lacks_its_account_is_no_title(roster):
    with pytest.raises(BadTable, match="Row 1: The identity is empty"):
        put(roster, ",张三\n10002,李四\n10003,王五")


def test_what_a_spreadsheet_did_to_an_account_is_said(roster):
    assert "10,001 is kept with its commas" in put(roster, 'identity,name\n"10,001",Ann')[1]
    with pytest.raises(BadTable, match=r"Row 2: #N/A .* formula's error"):
        put(roster, "identity,name\n#N/A,Ann")


def test_a_roster_that_went_by_row_numbers_is_not_given_other_accounts_unasked(roster):
    text = "ID,Username\n1,ann\n2,bo"
    put(roster, text, column="ID")

    with pytest.raises(UnclearColumn):
        put(roster, text)


@pytest.mark.parametrize(("heading", "stored"), [("手机", "手机"), ("Phone", "mobile")])
def test_mobile_numbers_are_a_further_column_and_export_as_one(roster, heading, stored):
    rows, warnings = put(roster, f"账号,{heading}\n1,138 0001 0001\n2,\n3,无\n4,+86-13800010002\n5,13800010003.0")
    exported = table_writer.xlsx(*AccountResource(roster).stream(roster.current_rows()))

    assert (rows[0], warnings) == ({"identity": "1", stored: "138 0001 0001"}, "")
    assert sheet_editing.put_table(roster, exported).to_data() | {"unchanged": 0} == Changes().to_data()


def test_phones_that_are_named_after_their_numbers_are_still_phones(roster):
    Device.objects.create(serial="usb1", name="13800010001")

    assert put(roster, "账号,手机\n1,13800010001")[0] == [{"identity": "1", "phone": "13800010001"}]
    with pytest.raises(BadTable, match="Row 3: No phone"):
        put(roster, "账号,手机\n1,13800010001\n2,13800010002")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("item,count\nhttps://example.com/1,3\nTotal,3", ["https://example.com/1"]),
        ("ID,Post link\n1,https://example.com/1\n2,https://example.com/2", [f"https://example.com/{n}" for n in "12"]),
        ("你好，世界\n早上好，朋友", ["你好，世界", "早上好，朋友"]),
        ("https://example.com/\nhttps://example.com/1,2", ["https://example.com/", "https://example.com/1,2"]),
    ],
)
def test_a_work_list_gives_its_items(text, expected):
    put(posts := sheet_editing.list_called("Posts"), text)

    assert keys(posts) == expected


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.lists(st.sampled_from([*',，;\t\n\n"1 ', "ID", "name", "手机", "合计", "工号", "10001", "\u200b"]), max_size=14),
    st.sampled_from(["", "", "1", "3", "name", "?"]),
)
def test_any_text_is_read_or_refused_with_a_cause(pieces, picked):
    try:
        table, _choices = column_detection.read("".join(pieces), AccountResource.columns(), picked=picked, stored=[])
        assert all("identity" in row.cells for row in table)
    except BadTable as refusal:
        assert str(refusal)


def test_the_command_and_the_api_name_their_option_and_take_it(roster, client, tmp_path):
    (file := tmp_path / "staff.csv").write_text(UNCLEAR, encoding="gbk")
    client.defaults["HTTP_AUTHORIZATION"] = f"Bearer {apikeys.create('writer', ['write'])[1]}"

    def post(query):
        return client.post(f"/api/jobs/{Job.objects.get().pk}/roster/import?{query}", file.read_bytes(), "text/csv")

    with pytest.raises(CommandError, match=r"--column .*“部门”, “编码”, “姓名”"):
        command("roster", "import", roster.roster_of, file)
    assert command("roster", "import", roster.roster_of, file, "--column", "编码", "--preview")["added"] == 2
    assert post("").json()["columns"] == ["部门", "编码", "姓名"]
    assert "no column “x”" in post("column=x").json()["detail"]
    assert post("column=编码").json()["added"] == 2
    assert keys(roster) == ["10001", "10002"]


@pytest.mark.django_db(transaction=True)
def test_the_preview_lets_a_person_pick_the_column(roster, live_server, admin_user, page):
    log_in(page, live_server.url, "password")

    def press(name):
        with page.expect_navigation():
            page.locator("#content").get_by_role("button", name=name, exact=True).click()

    def pick(column):
        page.get_by_label("The column that has the accounts").select_option(column)
        press("Preview")
        return page.locator("#content th[scope=row]").all_inner_texts()

    page.goto(f"{live_server.url}/admin/jobs/sheet/roster/{Job.objects.get().pk}/import/")
    page.set_input_files("[name=import_file]", {"name": "a.csv", "mimeType": "text/csv", "buffer": UNCLEAR.encode()})
    press("Preview")
    screenshot(page, "roster-unclear-column")
    assert page.get_by_role("alert").inner_text() == "It is unclear which column has the accounts."
    assert_accessible(page)
    assert (pick("姓名"), pick("编码"), keys(roster)) == (["张三", "李四"], ["10001", "10002"], [])
    screenshot(page, "roster-picked-column")
    press("Import")
    assert keys(roster) == ["10001", "10002"]

    page.goto(f"{page.url}paste/")
    page.fill("[name=text]", "1,ann01,Ann\n2,bo02,Bo")
    press("Save")
    assert pick("2") == ["ann01", "bo02"]
    screenshot(page, "roster-pasted-column")
    press("Save")
    assert keys(roster) == ["10001", "10002", "ann01", "bo02"]
