"""Serve the editor's pages, and derive their forms from the step classes."""
