"""`make messages`: brings the Chinese catalogue into line with the source, and compiles it."""

import ast
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from pathlib import Path

import polib
from django.conf import settings
from django.utils.translation import templatize

from autocontrol import PACKAGES
from autocontrol.environment import BASE_DIR

CATALOGUE = "locale/zh_Hans/LC_MESSAGES/django"
PO = BASE_DIR / "autocontrol" / f"{CATALOGUE}.po"
# Kept by hand: the few messages of the admin's own scripts that Django has no Chinese for.
SCRIPTS_PO = PO.with_name("djangojs.po")
HEADER = {
    "Language": "zh_Hans",
    "MIME-Version": "1.0",
    "Content-Type": "text/plain; charset=UTF-8",
    "Content-Transfer-Encoding": "8bit",
    "Plural-Forms": "nplurals=1; plural=0;",
}
KEYWORDS = [
    "phrase",
    "gettext_noop",
    "gettext_lazy",
    "ngettext_lazy:1,2",
    "pgettext:1c,2",
    "pgettext_lazy:1c,2",
    "npgettext:1c,2,3",
    "npgettext_lazy:1c,2,3",
]
# The parts of libraries that our pages can show. Their messages join ours where they come without Chinese.
LIBRARIES = {
    "unfold": [
        "*.py",
        "templates/**/*",
        "templatetags/*",
        "mixins/*",
        "contrib/filters/**/*",
        "contrib/import_export/**/*",
    ],
    "import_export": ["admin.py", "forms.py", "widgets.py", "resources.py", "templates/**/*"],
    "axes": ["models.py"],
    "django": ["contrib/admin/*.py", "contrib/admin/views/*", "contrib/auth/*.py", "forms/*.py", "core/validators.py"],
}

Key = tuple[str | None, str]


def key(entry: polib.POEntry | polib.MOEntry) -> Key:
    return entry.msgctxt, entry.msgid


def translation(entry: polib.POEntry) -> str:
    return entry.msgstr_plural.get(0, "") if entry.msgid_plural else entry.msgstr


def our_messages() -> list[polib.POEntry]:
    files = [file for name in (*PACKAGES, "templates") for file in (BASE_DIR / name).rglob("*")]
    return _extract(file for file in files if file.parent.name != "migrations")


def library_messages() -> list[polib.POEntry]:
    translated = set(_translated_by_libraries())
    files = [
        file for name, patterns in LIBRARIES.items() for pattern in patterns for file in _folder(name).glob(pattern)
    ]
    return [entry for entry in _extract(files) if key(entry) not in translated]


def updated() -> polib.POFile:
    """What the source asks for now, with the translations that we have. Sorted, so that moving code changes nothing."""
    known = {key(entry): entry for entry in polib.pofile(str(PO))}
    wanted = {key(entry): entry for entry in (*library_messages(), *our_messages())}
    catalogue = polib.POFile(wrapwidth=0)
    catalogue.metadata = HEADER
    for entry in sorted(wanted.values(), key=lambda entry: (entry.msgid, entry.msgctxt or "")):
        old = known.get(key(entry), entry)
        entry.flags = ["fuzzy"] if old.fuzzy else []
        if entry.msgid_plural:
            entry.msgstr_plural = {0: translation(old)}
        else:
            entry.msgstr = translation(old)
        catalogue.append(entry)
    return catalogue


def save(catalogue: polib.POFile) -> None:
    PO.write_text(str(catalogue), encoding="utf-8", newline="\n")
    for source in (PO, SCRIPTS_PO):
        source.with_suffix(".mo").write_bytes(polib.pofile(str(source)).to_binary())


def _folder(package: str) -> Path:
    spec = find_spec(package)
    assert spec and spec.origin
    return Path(spec.origin).parent


def _translated_by_libraries() -> Iterator[Key]:
    django = _folder("django")
    apps = [django / "contrib" / name for name in ("admin", "auth", "contenttypes", "sessions")]
    for folder in (django / "conf", *apps, _folder("import_export")):
        yield from (key(entry) for entry in polib.mofile(str(folder / f"{CATALOGUE}.mo")))


def _hidden_calls(file: Path, source: str) -> Iterator[str]:
    """What xgettext can't see: calls inside f-strings, and the plain texts that `core.management.base` translates."""
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.FormattedValue(value=value):
                yield ast.unparse(value)


def _extract(files: Iterable[Path]) -> list[polib.POEntry]:
    """Django's makemessages does the same, but writes beside each template and reads only the current folder."""
    with tempfile.TemporaryDirectory() as folder:
        sources: list[Path] = []
        for file in sorted(files):
            if file.suffix in (".py", ".html"):
                text = file.read_text(encoding="utf-8")
                text = templatize(text) if file.suffix == ".html" else "\n".join([text, *_hidden_calls(file, text)])
                sources.append(Path(folder, f"{len(sources)}-{file.name}"))
                sources[-1].write_text(text, encoding="utf-8")
        options = ["--language=Python", "--from-code=UTF-8", "--no-location", "--files-from=-", "--output=-"]
        found = subprocess.run(
            ["xgettext", *options, *(f"--keyword={keyword}" for keyword in KEYWORDS)],
            input="\n".join(map(str, sources)),
            capture_output=True,
            encoding="utf-8",
            check=True,
        )
    return list(polib.pofile(found.stdout, encoding="utf-8", wrapwidth=0))


def main() -> None:
    settings.configure(USE_I18N=True)
    catalogue = updated()
    save(catalogue)
    left = len(catalogue) - len(catalogue.translated_entries())
    print(f"Messages: {len(catalogue)}. Still to translate in {PO}: {left}.")


if __name__ == "__main__":
    main()
