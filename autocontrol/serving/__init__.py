"""Run `serve`: a supervisor, and the web server and django-q2 cluster that it keeps running."""
