"""Manage users and groups. Nobody grants a permission that they lack, or edits an account or group that has one."""

from typing import Any

from django.contrib import admin
from django.contrib.auth import admin as stock
from django.contrib.auth.models import Group, Permission, User
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _
from unfold import forms, widgets

from core.access import audit, logins
from core.access.roles import ROLE_NAMES
from core.admin import panel
from core.phrases import phrase

admin.site.unregister([User, Group])


def _held_by(user: Any) -> QuerySet[Permission]:
    # Not `get_all_permissions`, which is empty for an account that is switched off and could be switched on again.
    held = Permission.objects.filter(Q(user=user) | Q(group__user=user)).values("pk")
    return Permission.objects.all() if user.is_superuser else Permission.objects.filter(pk__in=held)


def _not_held_by(user: Any) -> QuerySet[Permission]:
    return Permission.objects.exclude(pk__in=_held_by(user).values("pk"))


def _title(group: Group) -> str:
    return str(ROLE_NAMES.get(group.name, group.name))


def _permission_title(permission: Permission) -> str:
    """Translate a permission's name, which Django stores in English only."""
    stock_names = {"view": _("Can view"), "add": _("Can add"), "change": _("Can change"), "delete": _("Can delete")}
    verb = permission.codename.removesuffix(f"_{permission.content_type.model}")
    return f"{permission.content_type} | {stock_names.get(verb) or _(permission.name)}"


class GroupFilter(admin.RelatedFieldListFilter):
    def field_choices(self, field: Any, request: HttpRequest, model_admin: Any) -> list[Any]:
        return [(group.pk, _title(group)) for group in Group.objects.order_by("pk")]


class GrantingAdmin(panel.ModelAdmin):
    compressed_fields = False  # The two lists of permissions need the page's whole width.

    def may_manage(self, user: Any, obj: Any) -> bool:
        raise NotImplementedError

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return super().has_change_permission(request) and (obj is None or self.may_manage(request.user, obj))

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return super().has_delete_permission(request) and (obj is None or self.may_manage(request.user, obj))

    def formfield_for_manytomany(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.related_model is Permission:
            offered = _held_by(request.user).select_related("content_type")
            field = super().formfield_for_manytomany(db_field, request, **kwargs, queryset=offered)
            field.label_from_instance = _permission_title
            return field
        groups = Group.objects.exclude(permissions__in=_not_held_by(request.user)).order_by("pk")
        field = db_field.formfield(queryset=groups, widget=widgets.UnfoldAdminCheckboxSelectMultipleWidget)
        field.label_from_instance = _title
        return field


@admin.register(Group)
class GroupAdmin(GrantingAdmin):
    list_display = ["title"]
    search_fields = ["name"]
    ordering = ["pk"]
    filter_horizontal = ["permissions"]

    def may_manage(self, user: Any, obj: Group) -> bool:
        return not _not_held_by(user).filter(group=obj).exists()

    @admin.display(description=_("name"), ordering="name")
    def title(self, group: Group) -> str:
        return _title(group)


@admin.register(User)
class UserAdmin(GrantingAdmin, stock.UserAdmin):
    form = forms.UserChangeForm
    add_form = forms.UserCreationForm
    change_password_form = forms.AdminPasswordChangeForm
    add_fieldsets = [(None, {"fields": ["username", "password1", "password2", "groups"]})]
    fieldsets = [
        (None, {"fields": ["username", "password_link", "first_name", "last_name", "email"]}),
        (_("Permissions"), {"fields": ["is_active", "is_staff", "is_superuser", "groups", "user_permissions"]}),
        (_("Important dates"), {"fields": ["last_login", "date_joined"]}),
    ]
    filter_horizontal = ["user_permissions"]
    list_display = ["username", "roles", "is_superuser", "is_active", "last_login"]
    list_filter = [("groups", GroupFilter), "is_active"]
    actions = ["lift_lockout"]

    def may_manage(self, user: Any, obj: User) -> bool:
        return user.is_superuser or not (obj.is_superuser or _not_held_by(user).filter(pk__in=_held_by(obj)).exists())

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return obj != request.user and super().has_delete_permission(request, obj)

    def get_queryset(self, request: HttpRequest) -> QuerySet[User]:
        return super().get_queryset(request).prefetch_related("groups")

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        fixed = ["password_link", "last_login", "date_joined"]
        if obj == request.user:  # So the last administrator can't shut themselves out.
            return [*fixed, "is_active", "is_staff", "is_superuser"]
        return fixed if getattr(request.user, "is_superuser", False) else [*fixed, "is_superuser"]

    def save_model(self, request: HttpRequest, obj: User, form: Any, change: bool) -> None:
        if not change:
            obj.is_staff = True  # The panel is all that there is to log in to.
        super().save_model(request, obj, form, change)

    def log_change(self, request: HttpRequest, obj: Any, message: Any) -> Any:
        if request.resolver_match and request.resolver_match.url_name == "auth_user_password_change":
            audit.record(phrase("Changed a password"), obj)
        return super().log_change(request, obj, message)

    @admin.action(description=_("Lift the lock-out"), permissions=["change"])
    def lift_lockout(self, request: HttpRequest, users: QuerySet[User]) -> None:
        lifted = sum(logins.lift_lockout(user.username) for user in users if self.may_manage(request.user, user))
        self.message_user(request, _("Lock-outs lifted: %(count)d") % {"count": lifted})

    @admin.display(description=_("groups"))
    def roles(self, user: User) -> str:
        return ", ".join(map(_title, user.groups.all()))

    @admin.display(description=_("password"))
    def password_link(self, user: User) -> str:
        link = reverse("admin:auth_user_password_change", args=[user.pk])
        return format_html('<a class="text-link" href="{}">{}</a>', link, _("Change password"))
