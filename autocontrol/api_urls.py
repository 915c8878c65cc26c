"""Route the API and the metrics, beside the panel's pages, to which replies link.

`middleware.api_urls` picks this for the requests that need it, so that no other process or site loads the API.
"""

from django.urls import path

from autocontrol import urls
from autocontrol.api import api, prometheus
from autocontrol.urls import handler400, handler403, handler404, handler500  # noqa: F401

urlpatterns = [
    path("api/", api.urls),
    path("metrics", prometheus, name="metrics"),
    *urls.urlpatterns,
]
