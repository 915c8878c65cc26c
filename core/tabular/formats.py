"""django-import-export's upload, preview and confirmation, on our own reader."""

from collections.abc import Callable
from functools import partial
from typing import Any

import tablib
from django.contrib import admin
from django.db.models import Model
from django.http import HttpRequest
from django.utils.translation import gettext
from import_export.admin import ImportMixin
from import_export.formats.base_formats import Format
from import_export.resources import Resource
from import_export.results import Result

from core.access.actors import Forbidden
from core.phrases import UserError, phrase


class _AnyTable(Format):
    """CSV and Excel alike, so nobody has to choose a format."""

    def __init__(self, encoding: str | None = None) -> None:
        """The library passes an encoding. Ours comes from the file itself."""

    def get_title(self) -> str:
        return gettext("CSV or Excel")

    def can_import(self) -> bool:
        return True

    def create_dataset(self, in_stream: bytes) -> tablib.Dataset:
        # Columns differ from file to file, and all rows stand or fall together, so the verb takes the file whole.
        return tablib.Dataset([in_stream])


class _NotSaved(Exception):
    """Leaves the library's confirmation before it deletes the upload, which is then there for another preview."""


class _WholeFile(Resource):
    def __init__(self, take: Callable[..., None]) -> None:
        super().__init__()
        self._take = take

    @classmethod
    def get_display_name(cls) -> str:
        return gettext("Rows")

    def import_data(self, dataset: tablib.Dataset, dry_run: bool = False, **kwargs: Any) -> Result:
        self._take(dataset[0][0], is_upload=dry_run)
        return Result()


class Upload(ImportMixin, admin.ModelAdmin):
    """For one request. `put(content, preview=…)` is the verb, and what it returns comes back as `changes`."""

    resource_classes = [_WholeFile]

    def __init__(self, model: type[Model], put: Callable[..., Any], curable: tuple[type[UserError], ...] = ()) -> None:
        """After a `curable` problem the upload is kept, so that it can be tried with other options."""
        super().__init__(model, admin.site)
        self._put, self._curable = put, curable
        self._outcome: dict[str, Any] = {}

    def answer(self, request: HttpRequest) -> dict[str, Any]:
        """Return `saved` and `changes` after the confirmation, or else a preview's `changes`, or a `problem`.

        `confirm` is the form that stands for the upload. Posted with `preview`, it gives another preview.
        """
        try:
            if "import_file_name" in request.POST:
                self.process_import(request)
                return self._outcome
            found = self.import_action(request).context_data
        except _NotSaved:
            return self._outcome | {"confirm": self.create_confirm_form(request)}
        except Forbidden:
            raise
        except UserError as problem:
            return {"problem": problem}
        except FileNotFoundError:
            return {"problem": phrase("That upload was already imported, or is gone. Choose the file again.")}
        if "result" in found:
            return self._outcome | {"confirm": found["confirm_form"]}
        errors = found["form"].errors if request.method == "POST" else {}
        return {"problem": " ".join(error for field in errors.values() for error in field)}

    def _take(self, request: HttpRequest, content: bytes, *, is_upload: bool) -> None:
        preview = is_upload or "preview" in request.POST
        try:
            self._outcome = {"changes": self._put(content, preview=preview), "saved": not preview}
        except self._curable as problem:
            self._outcome = {"problem": problem}
        if not (is_upload or self._outcome.get("saved")):
            raise _NotSaved

    def get_import_formats(self) -> list[type[Format]]:
        return [_AnyTable]

    def get_import_resource_kwargs(self, request: HttpRequest, **kwargs: Any) -> dict[str, Any]:
        return {"take": partial(self._take, request)}

    def process_result(self, result: Result, request: HttpRequest) -> Result:
        return result

    def _reject_import_file_name(self, request: HttpRequest) -> None:
        raise FileNotFoundError
