"""Tell the login page whether anybody can log in yet."""

from django import template

from autocontrol import admin_user

register = template.Library()
register.simple_tag(admin_user.awaiting_first_password)
