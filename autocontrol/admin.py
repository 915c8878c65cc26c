import django_q.admin  # noqa: F401
from django.apps import apps
from django.contrib import admin

# Whoever may edit a django-q schedule may call any Python function.
for model in apps.get_app_config("django_q").get_models():
    if admin.site.is_registered(model):
        admin.site.unregister(model)
