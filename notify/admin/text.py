from django.utils.html import format_html


def wrapped(text: object) -> str:
    """Keeps its line breaks, and breaks a long word rather than widen the table."""
    return format_html('<span style="white-space: pre-line; overflow-wrap: anywhere">{}</span>', text)
