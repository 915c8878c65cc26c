import pytest

from devices.driver.errors import InstallRefused
from devices.driver.install_prompts import answer_to
from devices.screen.dump import Screen

BOX = 'text="已了解应用的风险检测结果" checkable="true"'


def prompt(*nodes):
    rows = (f'<node {each} enabled="true" bounds="[0,{n}0][99,{n}9]"/>' for n, each in enumerate(nodes, 1))
    return Screen.parse(f"<hierarchy>{''.join(rows)}</hierarchy>").elements


@pytest.mark.parametrize(
    ("nodes", "tapped"),
    [
        ([BOX, 'text="继续安装"'], "已了解应用的风险检测结果"),
        ([f'{BOX} checked="true"', 'text="继续安装"'], "继续安装"),
        (['text="拒绝后下次安装不再提示" checkable="true"', 'text="继续安装"', 'text="拒绝(9)"'], "继续安装"),
        (['text="重新安装"', 'text="取消"'], "重新安装"),
        (['text="繼續安裝"'], "繼續安裝"),
        (['text="无视风险安装"', 'text="取消安装"'], None),
    ],
)
def test_what_is_tapped_on_a_makers_prompt(nodes, tapped):
    answer = answer_to(prompt(*nodes))

    assert (answer and answer.label) == tapped


@pytest.mark.parametrize(
    "node", ['text="请验证身份后安装"', 'resource-id="com.oplus.appdetail:id/et_login_passwd_edit"']
)
def test_a_prompt_for_a_password_is_not_tapped(node):
    with pytest.raises(InstallRefused, match="asks for a password"):
        answer_to(prompt(node, 'text="安装"'))
