"""django-import-export's upload, preview and confirmation, on our own reader."""

from collections.abc import Callable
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

from core.actors import Forbidden
from core.phrases import Problem, phrase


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


class _WholeFile(Resource):
    def __init__(self, put: Callable[..., Any]) -> None:
        super().__init__()
        self._put = put

    @classmethod
    def get_display_name(cls) -> str:
        return gettext("Rows")

    def import_data(self, dataset: tablib.Dataset, dry_run: bool = False, **kwargs: Any) -> Result:
        result = Result()
        result.changes = self._put(dataset[0][0], preview=dry_run)
        return result


class Upload(ImportMixin, admin.ModelAdmin):
    """For one request. `put(content, preview=…)` is the verb, and what it returns comes back as `changes`."""

    resource_classes = [_WholeFile]

    def __init__(self, model: type[Model], put: Callable[..., Any]) -> None:
        super().__init__(model, admin.site)
        self._put = put

    def answer(self, request: HttpRequest) -> dict[str, Any]:
        """`saved` and `changes` after the confirmation; `confirm` and `changes` after a preview; or a `problem`."""
        try:
            if "import_file_name" in request.POST:
                return {"saved": True, "changes": self.process_import(request).changes}
            found = self.import_action(request).context_data
        except Forbidden:
            raise
        except Problem as problem:
            return {"problem": problem}
        except FileNotFoundError:
            return {"problem": phrase("That upload was already imported, or is gone. Choose the file again.")}
        if "result" in found:
            return {"confirm": found["confirm_form"], "changes": found["result"].changes}
        errors = found["form"].errors if request.method == "POST" else {}
        return {"problem": " ".join(error for field in errors.values() for error in field)}

    def get_import_formats(self) -> list[type[Format]]:
        return [_AnyTable]

    def get_import_resource_kwargs(self, request: HttpRequest, **kwargs: Any) -> dict[str, Any]:
        return {"put": self._put}

    def process_result(self, result: Result, request: HttpRequest) -> Result:
        return result

    def _reject_import_file_name(self, request: HttpRequest) -> None:
        raise FileNotFoundError
