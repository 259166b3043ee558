"""Tools that ground a seat's argument in documents, files and checks."""

from runtime.tools.phrases import describe
from runtime.tools.tool import Tool
from runtime.tools.toolbox import Toolbox

__all__ = ["Tool", "Toolbox", "describe"]
