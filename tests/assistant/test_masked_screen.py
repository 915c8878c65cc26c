from core.secrets import vault


def test_a_right_guess_at_a_hidden_text_misses_as_a_wrong_one_does(hands):
    def holds(type="wait_el", **selector):
        return not hands.call("perform", type=type, settings={**selector, "timeout": 0}).failed

    vault.store("door", "open-sesame")
    hands.phone.open("settings")
    hands.phone.app.password.text, hands.phone.app.nickname.text = "hunter22", "open-sesame"

    assert [holds(text=guess) for guess in ("open-sesame", "open-barley", "hunter22")] == [False] * 3
    assert [holds("wait_gone", text=guess) for guess in ("open-sesame", "open-barley")] == [True] * 2
    assert not holds("clear_text", text="open-sesame")
    assert holds("input_text", id="nickname", value="Ann")
    assert (hands.phone.app.nickname.text, holds(text="Ann")) == ("Ann", True)
