"""Where a name was registered, which distinguishes a redefinition from a name collision."""

import sys
import traceback
from dataclasses import dataclass
from pathlib import Path
from types import CodeType

_SCRIPT_MODULES = ("__main__", "__mp_main__")  # the second is in a spawned process


@dataclass(frozen=True)
class DefinitionSite:
    """The module whose top-level code registered a name."""

    module: str  # the path of its file, or else `__main__`, as in a notebook
    import_code: CodeType | None  # the module's top-level code, unless it is a script or a notebook

    def collides_with(self, previous: DefinitionSite) -> bool:
        """Return whether this is an import that replaces another module's definition, or its own.

        A script or a notebook may redefine any name, and a reloaded module its own names.
        """
        if self.import_code is None:
            return False
        return self.module != previous.module or self.import_code is previous.import_code


def find_definition_site() -> DefinitionSite:
    """Return the site of the innermost module whose top-level code is running."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if frame.f_code.co_name != "<module>":
            continue
        path = frame.f_globals.get("__file__")
        if path is None:
            break
        is_script = frame.f_globals.get("__name__") in _SCRIPT_MODULES
        return DefinitionSite(str(Path(path).resolve()), None if is_script else frame.f_code)
    return DefinitionSite("__main__", import_code=None)
