"""Check that what a job names exists on this site: secrets, work lists, their columns, and pictures."""

from collections.abc import Iterator

from accounts import headings, secret_columns
from accounts.models import AccountList
from accounts.models.sheet import BaseSheet
from accounts.sheets import editing
from core.phrases import NotFound, phrase
from core.secrets import vault
from core.tabular import table_reader
from devices.screen import vision
from devices.screen.selectors import BadSelector, Selector
from jobs.models import Job, Sheet
from jobs.sheets import sheet_editing
from jobs.spec import variables
from jobs.spec.errors import SpecError
from jobs.spec.job import JobSpec
from jobs.steps.base import nested_models
from jobs.steps.blocks import as_block
from jobs.steps.lists import ForEachItem


def missing_secrets(spec: JobSpec) -> Iterator[SpecError]:
    stored = {f"{variables.SECRET}{name}".lower() for name in vault.names()}
    for node in spec.nodes:
        for name in sorted(name for name in node.step.uses() if variables.is_secret(name)):
            if name.lower() not in stored:
                reason = phrase("There is no secret named %(name)s.", name=name.removeprefix(variables.SECRET))
                yield SpecError(reason, node.location, node.path)


def missing_account_list(spec: JobSpec) -> Iterator[SpecError]:
    try:
        if spec.accounts:
            AccountList.objects.get_by_name(spec.accounts)
    except NotFound as error:
        yield SpecError(error.phrase, ("accounts",))


def secret_identities(job: Job, spec: JobSpec) -> Iterator[SpecError]:
    account_list = sheet_editing.roster_of(job)
    for node in spec.nodes:
        parts = (block.identity_parts or []) if (block := as_block(node.step)) else []
        columns = (variables.account_column(name) for part in parts for name in part.variables_of_value())
        if any(column and secret_columns.is_secret(account_list, column) for column in columns):
            reason = phrase("A secret can't be an identity: the ledger and the board show identities.")
            yield SpecError(reason, node.location, node.path)


def missing_lists(spec: JobSpec) -> Iterator[SpecError]:
    for node in spec.nodes:
        if isinstance(node.step, ForEachItem):
            try:
                Sheet.objects.work_list(node.step.work_list)
            except NotFound as error:
                yield SpecError(error.phrase, node.location, node.path)
        elif block := as_block(node.step):
            lists = spec.work_lists_by_block[block.name]
            if 0 in lists and len(lists) < len(block.identity_parts or []):
                yield SpecError(phrase("In an identity, put the account before the item."), node.location, node.path)


def unknown_columns(job: Job, spec: JobSpec) -> Iterator[SpecError]:
    """Warn of columns that the roster or a list lacks. They are no error: rows may be imported after the save."""
    used = {variables.account_column(name) for node in spec.nodes for name in node.step.uses()}
    wanted: list[tuple[BaseSheet, str]] = [
        (sheet_editing.roster_of(job), column)
        for column in sorted(filter(None, used))
        if not (headings.is_owner(column) or headings.is_state(column))
    ]
    for step in (node.step for node in spec.nodes if isinstance(node.step, ForEachItem)):
        wanted += [(sheet_editing.list_called(step.work_list), column) for column in sorted(step.columns.values())]
    for sheet, column in wanted:
        if table_reader.fold(column) not in map(table_reader.fold, editing.resource_for(sheet).get_export_headers()):
            yield SpecError(phrase("%(sheet)s has no column “%(column)s” yet.", sheet=sheet, column=column))


def unusable_pictures(spec: JobSpec) -> Iterator[SpecError]:
    owners = [(node.step, node.location, node.path) for node in spec.nodes]
    for owner, location, path in [*owners, *((rule, ("watchers", n), "") for n, rule in enumerate(spec.watchers))]:
        for selector in (each for each in nested_models(owner) if isinstance(each, Selector) and each.is_visual):
            try:
                vision.require("image" if selector.image else "ocr")
                if selector.image:
                    vision.load_picture(selector.image)
            except BadSelector as error:
                yield SpecError(error.phrase, location, path)
