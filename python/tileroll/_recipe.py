"""All that makes a kernel, as plain data: it is pickled, and it is an argument of the operator in PyTorch's graphs."""

import json
import os
import re
from functools import lru_cache
from typing import NamedTuple

from . import _core


class Recipe(NamedTuple):
    text: bytes
    file: bytes
    target: str
    arch: str
    schedule: dict[str, str]
    check_indices: bool = False
    differentiable: bool = False
    # For a text made from a Python function: the place and the code that each line came from.
    origins: tuple[tuple[str, str], ...] = ()
    # Then `schedule` takes the place of the description's, and does not add to it.
    is_tuned: bool = False

    def program(self) -> _core.Program:
        try:
            program = _core.Program.parse(self.text, self.file)
        except _core.Error as error:
            raise self.relocated(error) from None
        return program.without_schedule() if self.is_tuned else program

    def function(self, program: _core.Program) -> _core.Function:
        target = "" if self.target == "auto" else self.target
        return _core.Function(program, target, self.arch, self.schedule, self.check_indices)

    def relocated(self, error: _core.Error) -> _core.Error:
        """The error, with its places in the user's own file."""
        if not self.origins:
            return error

        def origin(match: re.Match[str]) -> str:
            place, code = self.origins[min(int(match["line"]), len(self.origins)) - 1]
            return place + (match["message"] or "") + (f"\n    {code}" if match["excerpt"] else "")

        place = re.escape(os.fsdecode(self.file)) + r":(?P<line>\d+):\d+"
        return type(error)(re.sub(place + r"(?:(?P<message>.*)(?P<excerpt>\n.*\n[ |]*\^))?", origin, str(error)))

    def as_json(self) -> str:
        return json.dumps([self.text.decode(errors="surrogateescape"), os.fsdecode(self.file), *self[2:]])


@lru_cache(maxsize=1024)
def recipe_from_json(text: str) -> Recipe:
    description, file, *rest = json.loads(text)
    return Recipe(description.encode(errors="surrogateescape"), os.fsencode(file), *rest)
