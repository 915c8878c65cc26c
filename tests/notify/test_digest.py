import re

from hypothesis import given, settings
from hypothesis import strategies as st

from core.phrases import phrase, verbatim
from notify.digest import MAX_PARTS, Layout, compose, size
from notify.escaping import for_chat
from notify.models import Notice

LAYOUT = Layout(2048, "[AutoControl]", panel_address="http://panel.example", list_path="/alerts/")


def failure(phone, reason="no button", link=""):
    text = phrase("%(job)s failed on %(phone)s: %(reason)s", job="签到", phone=phone, reason=verbatim(reason))
    return Notice(event="failed", severity="error", text=text, link=link)


def test_one_alert_is_its_subject_its_text_and_its_link():
    assert compose([failure("p1", link="/runs/1/")], LAYOUT) == [
        "[AutoControl] failed\n签到 failed on p1: no button\nhttp://panel.example/runs/1/"
    ]


def test_alerts_that_differ_only_in_the_phone_share_a_line():
    alerts = [*(failure(f"p{n}", link=f"/runs/{n}/") for n in (1, 2, 2, 3)), failure("p4", "offline", "/runs/4/")]
    assert compose(alerts, LAYOUT)[0].splitlines() == [
        "[AutoControl] 5 alerts",
        "failed (5)",
        "• 签到 failed on p1, p2 ×2, p3: no button",
        "• 签到 failed on p4: offline",
        "http://panel.example/alerts/",
    ]


def test_a_long_list_of_accounts_is_split_between_names():
    names = [f"账号 {n:04}" for n in range(500)]
    text = phrase("Missing: %(names)s", names=", ".join(names))
    parts = compose([Notice(event="missing", severity="warning", text=text)], LAYOUT)
    assert re.findall(r"账号 \d{4}", "\n".join(parts)) == names
    assert parts[0].startswith(f"[AutoControl] missing (1/{len(parts)})")


def test_a_list_too_long_for_a_digest_says_so_and_links_to_the_rest():
    text = phrase("Missing: %(names)s", names=", ".join(map(str, range(10_000))))
    parts = compose([Notice(event="missing", severity="warning", text=text)], LAYOUT)
    assert len(parts) == MAX_PARTS
    assert "shown in full: 1." in parts[-1]
    assert parts[-1].endswith("http://panel.example/alerts/")


def test_a_flood_is_counted_and_does_not_push_out_a_rare_alert():
    flood = [failure(f"phone-{n}", f"reason {n} ends") for n in range(2000)]
    parts = compose([*flood, Notice(event="paused", severity="info", text=verbatim("It paused"))], LAYOUT)
    assert "It paused" in parts[0]
    assert "".join(parts).count(" ends") + int(re.search(r"in full: (\d+)", parts[-1])[1]) == 2000


@settings(max_examples=60)
@given(st.lists(st.tuples(st.text(), st.text(), st.integers(1, 400)), min_size=1, max_size=12), st.integers(1000, 2048))
def test_any_text_fits_the_limit_and_mentions_nobody(rows, capacity):
    parts = compose([failure(phone, reason * times) for phone, reason, times in rows], Layout(capacity, "AutoControl"))
    assert 1 <= len(parts) <= MAX_PARTS
    assert all(len(part.encode()) <= size(part) <= capacity for part in parts)
    assert not re.search(r"[@<>\[\]]", "".join(parts))


def test_inserted_text_stays_readable_but_is_no_mention_link_markup_or_new_line():
    assert for_chat("@all <b>") == "＠all ＜b＞"
    assert for_chat("[a](http://x)\n**b** _c_") == "［a］(http：//x) ＊＊b＊＊ ＿c＿"
    assert for_chat("user_01 张三-7 👩‍💻") == "user_01 张三-7 👩‍💻"
