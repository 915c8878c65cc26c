"""List Android's key codes, as in android.view.KeyEvent."""

import string

CODES = {
    "HOME": 3,
    "BACK": 4,
    **{digit: 7 + int(digit) for digit in string.digits},
    "DPAD_UP": 19,
    "DPAD_DOWN": 20,
    "DPAD_LEFT": 21,
    "DPAD_RIGHT": 22,
    "DPAD_CENTER": 23,
    "VOLUME_UP": 24,
    "VOLUME_DOWN": 25,
    "POWER": 26,
    "CAMERA": 27,
    **{letter: 29 + place for place, letter in enumerate(string.ascii_uppercase)},
    "TAB": 61,
    "SPACE": 62,
    "ENTER": 66,
    "DEL": 67,
    "MENU": 82,
    "SEARCH": 84,
    "ESCAPE": 111,
    "FORWARD_DEL": 112,
    "MOVE_HOME": 122,
    "MOVE_END": 123,
    "VOLUME_MUTE": 164,
    "APP_SWITCH": 187,
    "SLEEP": 223,
    "WAKEUP": 224,
    "PASTE": 279,
}
NAMES = {code: name.lower() for name, code in CODES.items()}
META_SHIFT, META_CTRL = 0x1, 0x1000
