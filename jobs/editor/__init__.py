"""The visual editor of jobs and custom actions. Its scripts are in jobs/static/jobs/editor/."""
