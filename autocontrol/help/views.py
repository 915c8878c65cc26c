"""Show the manual's pages, files and search results. Markdown's parser is imported only once a page is opened."""

from django.conf import settings
from django.http import FileResponse, Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.urls import path, re_path
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from autocontrol.help import files


@require_safe
def page(request: HttpRequest, name: str = files.HOME) -> HttpResponse:
    from autocontrol.help import rendering

    if name not in files.pages(request.LANGUAGE_CODE):
        return _in_frame(request, "help/not_found.html", status=404)
    if (language := request.GET.get("language", "")) in files.GUIDES:
        response = HttpResponseRedirect(files.page_url(name))
        response.set_cookie(settings.LANGUAGE_COOKIE_NAME, language, max_age=settings.LANGUAGE_COOKIE_AGE)
        return response
    shown = rendering.page(name, request.LANGUAGE_CODE)
    outline = [section for section in shown.sections if section.level == 2]
    return _in_frame(request, "help/page.html", page=shown, outline=outline)


@require_safe
def results(request: HttpRequest) -> HttpResponse:
    from autocontrol.help import search

    query = request.GET.get("q", "")[: search.MAX_QUERY]
    return _in_frame(request, "help/search.html", query=query, results=search.search(query, request.LANGUAGE_CODE))


@require_safe
def attachment(request: HttpRequest, name: str) -> FileResponse:
    if not (file := files.attachments().get(name)):
        raise Http404
    return FileResponse(file.open("rb"), content_type=files.CONTENT_TYPES[file.suffix])


def _in_frame(request: HttpRequest, template: str, status: int = 200, **context: object) -> HttpResponse:
    from autocontrol.help import rendering

    titles = {"guide": _("Guide"), "reference": _("Reference"), "developers": _("For developers")}
    parts = [
        (title, files.INDEXES[part], rendering.contents(part, request.LANGUAGE_CODE)) for part, title in titles.items()
    ]
    return render(request, template, {"parts": parts, **context}, status=status)


app_name = "help"
urlpatterns = [
    path("", page, name="home"),
    path("search/", results, name="search"),
    re_path(r"^(?P<name>(?:images|fixtures)/.+)$", attachment, name="attachment"),
    path("<path:name>/", page, name="page"),
]
