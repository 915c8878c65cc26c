"""Route the panel, its help and the app store. `api_urls` has the API and the metrics."""

from django.contrib import admin
from django.urls import include, path
from django.views.generic import RedirectView

from autocontrol import password_links
from autocontrol.legacy_import.page import move_in
from autocontrol.password_page import choose_password
from core import startup
from core.access.apikeys import EVERYTHING
from core.admin import panel

startup.load_admin()

handler400 = "autocontrol.errors.bad_request"
handler403 = "autocontrol.errors.forbidden"
handler404 = "autocontrol.errors.not_found"
handler500 = "autocontrol.errors.server_error"

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="admin:index")),
    path("i18n/", include("django.conf.urls.i18n")),
    path("help/", include("autocontrol.help.views")),
    path(password_links.PATH, choose_password, name="choose_password"),
    path("store/", include("library.store")),
    path("admin/move-in/", panel.guarded(move_in, EVERYTHING), name="move_in"),
    path("admin/start/", include("autocontrol.start_page")),
    path("admin/", admin.site.urls),
]
