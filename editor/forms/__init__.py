"""The editor's pages, and the forms that they draw from the step classes."""
