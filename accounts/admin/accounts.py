"""Register the admin pages for accounts: search, filters, bulk actions, export and the edit form."""

from collections.abc import Callable, Iterable
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import Q, QuerySet
from django.db.models.lookups import IContains
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.urls import URLPattern
from django.utils.html import format_html
from django.utils.text import Truncator, capfirst
from django.utils.translation import gettext_lazy as _

from accounts import lists, states
from accounts.admin import account_page, found, values
from accounts.admin.forms import OWN_FIELDS, AccountForm, OwnerForm, cell_fields
from accounts.models import Account, AccountList, AccountState
from accounts.models.account import AccountQuerySet, Cell
from accounts.sheets import editing
from core.admin import panel
from core.admin.changelist import ChoiceFilter, InputFilter
from core.phrases import UserError, phrase
from core.tabular.admin import ExportAdmin
from core.templatetags.panel import badge
from devices.models import Device

MOST_OWNERS_OFFERED = 500
MOST_COLUMNS_SHOWN = 8


def _chosen_list(request: HttpRequest) -> AccountList | None:
    """Return the list that the page is filtered by or, with no filter, the only one that there is."""
    if not hasattr(request, "_account_list"):
        chosen, found = request.GET.get("list"), AccountList.objects.visible()
        some = list((found.filter(pk=panel.whole_number(chosen)) if chosen else found)[:2])
        vars(request)["_account_list"] = some[0] if len(some) == 1 else None
    return vars(request)["_account_list"]


def _plain_columns(request: HttpRequest) -> list[str]:
    chosen = _chosen_list(request)
    some = [chosen] if chosen else AccountList.objects.visible()
    return list(dict.fromkeys(column for each in some for column in each.columns))[:100]


class ListFilter(ChoiceFilter):
    title, parameter_name, lookup = _("Account list"), "list", "account_list"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Iterable[tuple[Any, Any]]:
        return [(each.pk, str(each)) for each in AccountList.objects.visible().order_by("roster_of", "name")]


class StateFilter(ChoiceFilter):
    title, parameter_name, lookup = _("State"), "state", "state"


class OwnerFilter(ChoiceFilter):
    title, parameter_name, lookup = _("Owner"), "owner", "owner"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Iterable[tuple[Any, Any]]:
        chosen = _chosen_list(request)
        accounts = chosen.current_rows() if chosen else Account.objects.current()
        owners = accounts.exclude(owner="").order_by("owner").values_list("owner", flat=True).distinct()
        return [(owner, owner) for owner in dict.fromkeys([*owners[:MOST_OWNERS_OFFERED], self.value()]) if owner]


class PhoneFilter(ChoiceFilter):
    title, parameter_name, lookup = _("Phone"), "phone", "device"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Iterable[tuple[Any, Any]]:
        return [(device.pk, str(device)) for device in Device.objects.only("name", "serial").order_by("name")]


class ColumnFilter(ChoiceFilter):
    """The column in which `CellFilter` looks."""

    title, parameter_name = _("Column"), "column"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Iterable[tuple[Any, Any]]:
        return [(column, column) for column in _plain_columns(request)]

    def apply(self, queryset: QuerySet[Any], value: Any) -> QuerySet[Any]:
        return queryset


class CellFilter(InputFilter):
    title, parameter_name = _("Text in that column"), "value"

    def clean(self, request: HttpRequest) -> Any:
        self.column = request.GET.get("column")
        if self.value() and self.column not in _plain_columns(request):
            raise forms.ValidationError(_("Choose a column"))
        return super().clean(request)

    def apply(self, queryset: Any, value: Any) -> QuerySet[Any]:
        return queryset.with_cell(self.column, value)


def _column(heading: str) -> Callable[[Account], str]:
    @admin.display(description=heading)
    def cell(account: Account) -> str:
        return Truncator(account.shown_cell(heading)).chars(40)

    return cell


def _confirmation(request: HttpRequest, title: Any, accounts: AccountQuerySet, **context: Any) -> HttpResponse:
    """Ask before an action, and post the same selection again."""
    names = ("action", "select_across", "_selected_action")
    selection = [(name, value) for name in names for value in request.POST.getlist(name)]
    chosen = states.some_of(list(accounts.values_list("identity", flat=True)))
    return panel.page(request, "accounts/confirm_action.html", title, selection=selection, chosen=chosen, **context)


def _state_action(state: AccountState, label: Any) -> Callable[..., None]:
    @admin.action(description=label, permissions=["change"])
    def action(model_admin: Any, request: HttpRequest, accounts: AccountQuerySet) -> None:
        messages.success(request, _("Accounts changed: %(count)s.") % {"count": states.set_state(accounts, state)})

    action.__name__ = f"set_{state.value}"
    return action


@admin.register(Account)
class AccountAdmin(ExportAdmin):
    audit_edits = False
    view_on_site = False
    list_filter = [ListFilter, StateFilter, OwnerFilter, PhoneFilter, ColumnFilter, CellFilter]
    list_filter_submit = True
    list_before_template = "accounts/toolbar.html"
    list_display_links = None
    list_per_page = 50
    list_fullwidth = True
    show_facets = admin.ShowFacets.NEVER
    show_full_result_count = False
    search_fields = ["identity", "name", "owner"]
    ordering = ["pk"]
    readonly_fields = ["identity", "in_list", "further_columns"]
    actions = [
        _state_action(AccountState.ACTIVE, _("Make active")),
        _state_action(AccountState.PAUSED, _("Pause the accounts")),
        _state_action(AccountState.SIGNED_OUT, _("Mark as signed out")),
        _state_action(AccountState.RETIRED, _("Retire the accounts")),
        "set_owner",
        "remove",
    ]

    def extra_urls(self) -> list[URLPattern]:
        return [*super().extra_urls(), *account_page.urls(self), *values.urls(self), *found.urls(self)]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def get_queryset(self, request: HttpRequest) -> QuerySet[Account]:
        accounts = Account.objects.current().filter(account_list__in=AccountList.objects.visible())
        return accounts.select_related("account_list", "device").order_by("pk")

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> tuple[Any, bool]:
        """Also look in the further columns that are not secret."""
        if not (words := search_term.strip()[:200]):
            return queryset, False
        own = [(f"{name}__icontains", words) for name in self.search_fields]
        further = [IContains(Cell(column), words) for column in _plain_columns(request)]
        return queryset.filter(Q(*own, *further, _connector=Q.OR)), False

    def get_list_display(self, request: HttpRequest) -> list[Any]:
        chosen = _chosen_list(request)
        last = map(_column, chosen.all_columns[:MOST_COLUMNS_SHOWN]) if chosen else ["in_list"]
        return ["account", "name", "condition", "owner", "device", *last]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        chosen = _chosen_list(request)
        context = {"account_list": chosen, "title": str(chosen or capfirst(self.opts.verbose_name_plural))}
        return super().changelist_view(request, context | (extra_context or {}))

    @admin.display(description=_("account"), ordering="identity")
    def account(self, account: Account) -> str:
        return format_html('<a class="ac-name" href="{}">{}</a>', account.get_absolute_url(), account)

    @admin.display(description=_("state"), ordering="state")
    def condition(self, account: Account) -> str:
        return badge(account.state, account.get_state_display())

    @admin.display(description=_("account list"))
    def in_list(self, account: Account) -> str:
        return format_html(
            '<a class="ac-link" href="{}">{}</a>', account.account_list.get_absolute_url(), account.account_list
        )

    @admin.display(description=_("further columns"))
    def further_columns(self, account: Account) -> str:
        return account.further

    @admin.action(description=_("Set the owner"), permissions=["change"])
    def set_owner(self, request: HttpRequest, accounts: AccountQuerySet) -> HttpResponse | None:
        form = OwnerForm(request.POST if "confirmed" in request.POST else None)
        if not form.is_valid():
            return _confirmation(request, _("Set the owner"), accounts, form=form)
        count = lists.set_owner(accounts, form.cleaned_data["owner"])
        messages.success(request, _("Accounts changed: %(count)s.") % {"count": count})
        return None

    @admin.action(description=_("Remove from the list"), permissions=["change"])
    def remove(self, request: HttpRequest, accounts: AccountQuerySet) -> HttpResponse | None:
        if "confirmed" not in request.POST:
            note = _("They stop acting in every job that uses their list, and their secrets are deleted.")
            return _confirmation(request, _("Remove from the list"), accounts, note=note)
        messages.success(request, _("Accounts removed: %(count)s.") % {"count": lists.remove_accounts(accounts)})
        return None

    def export_file(self, request: HttpRequest, queryset: QuerySet[Any], *, as_csv: bool) -> HttpResponseBase:
        if not (chosen := _chosen_list(request)):
            raise UserError(phrase("Choose an account list first."))
        return editing.resource_for(chosen).download(queryset, str(chosen), as_csv=as_csv)

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        form = type("AccountForm", (AccountForm,), self._cell_fields(request, obj))
        return super().get_form(request, obj, change, **kwargs | {"form": form, "fields": OWN_FIELDS})

    def get_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        further = ["further_columns"] if not self.has_change_permission(request) else self._cell_fields(request, obj)
        return ["identity", "in_list", *OWN_FIELDS, *further]

    def _cell_fields(self, request: HttpRequest, account: Account | None) -> dict[str, Any]:
        return cell_fields(account) if account and self.has_change_permission(request) else {}

    def save_model(self, request: HttpRequest, obj: Account, form: Any, change: bool) -> None:
        for warning in form.save_changes():
            messages.warning(request, str(warning))
