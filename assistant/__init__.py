"""Explores once with a model, and leaves an ordinary job. The console and the MCP server share its tools."""
