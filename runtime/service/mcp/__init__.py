"""Debates for other agents, over the Model Context Protocol."""

from runtime.service.mcp.server import build_server
from runtime.service.mcp.transports import open_mcp_app, serve_stdio

__all__ = ["build_server", "open_mcp_app", "serve_stdio"]
