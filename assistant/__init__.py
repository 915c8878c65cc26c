"""Explore a phone once with a model, and leave an ordinary job. The console and the MCP server share the tools."""
