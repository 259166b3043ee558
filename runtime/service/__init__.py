"""Moot behind other programs: HTTP and MCP over one backend."""
