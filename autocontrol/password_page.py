"""Serve the page at which a one-time link lets a user choose a password, and which says how to get such a link."""

from django.contrib import admin, auth
from django.contrib.auth.forms import SetPasswordForm
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters
from unfold.widgets import UnfoldAdminPasswordWidget

from autocontrol import admin_user, password_links


class PasswordForm(SetPasswordForm):
    def __init__(self, user: User, data: object) -> None:
        super().__init__(user, data)
        for field in self.fields.values():
            field.widget, field.help_text = UnfoldAdminPasswordWidget({"autocomplete": "new-password"}), ""
        first = self.fields["new_password1"]
        first.widget.attrs["autofocus"] = True
        first.help_text = _("At least 8 characters. Not only digits, not a common password, and unlike the user name.")


@never_cache
@sensitive_post_parameters()
def choose_password(request: HttpRequest) -> HttpResponse:
    """Show the form for a valid link. The page's script posts the link's fragment as `code`."""
    code = request.POST.get("code", "")
    frame = admin.site.each_context(request)
    if user := password_links.find_user(code):
        form = PasswordForm(user, request.POST if "new_password1" in request.POST else None)
        if not form.is_valid():
            context = {"title": _("Choose a password"), "form": form, "code": code}
            return render(request, "start/choose_password.html", frame | context)
        if password_links.redeem(user, form.cleaned_data["new_password1"]):
            auth.login(request, user, backend="django.contrib.auth.backends.ModelBackend")
            return redirect("admin:index")
    is_first = bool(admin_user.awaiting_first_password())
    title = _("No password has been set yet") if is_first else _("Forgot your password?")
    context = {"title": _("This link no longer works") if code else title, "refused": bool(code), "is_first": is_first}
    return render(request, "start/get_link.html", frame | context, status=403 if code else 200)
