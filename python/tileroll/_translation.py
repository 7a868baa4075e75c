"""A Python function as the `compute` text of a description, with the helpers and constants that it names."""

import ast
import copy
import inspect
import linecache
import math
import numbers
import textwrap
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from ._core import Error

_MODULES = {"torch": "torch", "torch.nn.functional": "F", "math": "math"}


class Line(NamedTuple):
    text: str
    # "file:line" and the code there.
    origin: tuple[str, str]


def literal(value: Any) -> str | None:
    """How the language writes a constant; None if it is none."""
    if value is None or isinstance(value, bool | str):
        return repr(value)
    if isinstance(value, numbers.Integral):
        return repr(int(value))
    if isinstance(value, numbers.Real):
        return repr(float(value)) if math.isfinite(value) else f"float('{float(value)}')"
    if isinstance(value, tuple | list):
        parts = [literal(each) for each in value]
        return None if None in parts else "(" + "".join(f"{part}, " for part in parts) + ")"
    return str(value) if type(value).__name__ == "dtype" and str(value).startswith("torch.") else None


def _parsed(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def _returns_in(statements: list[ast.stmt]) -> list[ast.Return]:
    found = []
    for statement in statements:
        if isinstance(statement, ast.Return):
            found.append(statement)
        elif isinstance(statement, ast.If | ast.For):
            found += _returns_in(statement.body + statement.orelse)
    return found


class Source(ast.NodeTransformer):
    """One function. What it takes from its module and its closure is read when this is made."""

    def __init__(self, function: FunctionType, helpers: dict[FunctionType, tuple[str, list[Line]]]) -> None:
        self._function = function
        self._helpers = helpers
        self._file = function.__code__.co_filename
        tree = self._read()
        self.origin = self._origin(tree)
        if tree.args.vararg or tree.args.kwarg:
            raise self.error(tree, "a kernel cannot take *args or **kwargs; name each argument, and pass a list as one")
        nodes = [node for statement in tree.body for node in ast.walk(statement)]
        self.parameters = list(inspect.signature(function).parameters)
        self.locals = {
            *self.parameters,
            *(node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)),
            *(node.arg for node in nodes if isinstance(node, ast.arg)),
            *(node.name for node in nodes if isinstance(node, ast.FunctionDef)),
        }
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        self._scope = function.__globals__ | {name: cell.cell_contents for name, cell in cells}
        self.body: list[ast.stmt] = [self.visit(statement) for statement in tree.body]
        self.returns = _returns_in(self.body)

    def _read(self) -> ast.FunctionDef:
        code = self._function.__code__
        place = f"{self._file}:{code.co_firstlineno}"
        if code.co_name == "<lambda>":
            raise Error(f"{place}: a lambda cannot be a kernel or be called by one; write it with def")
        try:
            lines, first = inspect.getsourcelines(code)
        except OSError:
            raise Error(
                f"{place}: the source of '{code.co_name}' cannot be found; "
                "define it in a file or a notebook, or describe it to tileroll.compile"
            ) from None
        # Inside an `if`, any indentation parses, whatever that of its comments and strings.
        is_indented = lines[0][0].isspace()
        module = ast.parse(("if 1:\n" if is_indented else "") + "".join(lines))
        ast.increment_lineno(module, first - 1 - is_indented)
        tree = next(node for node in ast.walk(module) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef))
        if not isinstance(tree, ast.FunctionDef):
            raise Error(f"{place}: a kernel cannot be async; write it with def")
        return tree

    def _origin(self, node: ast.stmt | ast.expr) -> tuple[str, str]:
        return f"{self._file}:{node.lineno}", linecache.getline(self._file, node.lineno).strip()

    def error(self, node: ast.stmt | ast.expr, message: str) -> Error:
        place, code = self._origin(node)
        return Error(f"{place}: {message}\n    {code}")

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        plain = ast.Assign([node.target], node.value) if node.value else ast.Expr(ast.Constant(None))
        return self.generic_visit(ast.copy_location(plain, node))

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        return self.generic_visit(node)

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(node.arg)

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self._outer(node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        return self._outer(node)

    def _outer(self, node: ast.expr) -> ast.expr:
        """Spells a dotted name from outside the function in the language's terms."""
        root, path = node, list[str]()
        while isinstance(root, ast.Attribute):
            path.insert(0, root.attr)
            root = root.value
        if not isinstance(root, ast.Name) or root.id in self.locals or root.id not in self._scope:
            self.generic_visit(node)
            return node
        value = self._scope[root.id]
        while (
            path
            and not (isinstance(value, ModuleType) and value.__name__ in _MODULES)
            and not hasattr(value, "__dlpack__")
        ):
            if not hasattr(value, path[0]):
                raise self.error(node, f"'{ast.unparse(node)}' is not defined")
            value = getattr(value, path.pop(0))
        return _parsed(".".join([self._spelling(node, value), *path]))

    def _spelling(self, node: ast.expr, value: Any) -> str:
        if isinstance(value, ModuleType) and value.__name__ in _MODULES:
            return _MODULES[value.__name__]
        if (constant := literal(value)) is not None:
            return f"({constant})"
        package = (getattr(value, "__module__", None) or "").partition(".")[0]
        if package in ("torch", "math") and inspect.isroutine(value):
            return f"{package}.{value.__name__.replace('log_sigmoid', 'logsigmoid')}"
        if isinstance(function := inspect.unwrap(value), FunctionType) and package != "numpy":
            return self._helper(function)
        advice = "use the function of torch that does the same" if callable(value) else "pass it as an argument"
        raise self.error(
            node, f"a kernel cannot use '{ast.unparse(node)}', which is of type {type(value).__name__}; {advice}"
        )

    def _helper(self, function: FunctionType) -> str:
        if function not in self._helpers:
            name = function.__name__
            while name in self.locals or any(name == taken for taken, _ in self._helpers.values()):
                name += "_"
            self._helpers[function] = (name, [])
            self._helpers[function][1].extend(Source(function, self._helpers).definition(name))
        return self._helpers[function][0]

    def definition(self, name: str) -> list[Line]:
        parameters = [
            each.name + (f"={constant}" if (constant := literal(each.default)) else "")
            for each in inspect.signature(self._function).parameters.values()
        ]
        return [Line(f"def {name}({', '.join(parameters)}):", self.origin), *self.lines(self.body, "    ")]

    def lines(self, statements: list[ast.stmt], indent: str = "") -> list[Line]:
        return [line for statement in statements for line in self._lines(statement, indent)]

    def _lines(self, statement: ast.stmt, indent: str) -> list[Line]:
        origin = self._origin(statement)
        if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant):
            return []
        if not isinstance(statement, ast.If | ast.For | ast.FunctionDef):
            return [Line(text, origin) for text in textwrap.indent(ast.unparse(statement), indent).splitlines()]
        head = copy.copy(statement)
        head.body = [ast.Pass()]
        lines = [Line(indent + ast.unparse(head).splitlines()[0], origin), *self.lines(statement.body, indent + "    ")]
        if otherwise := getattr(statement, "orelse", None):
            lines += [Line(f"{indent}else:", origin), *self.lines(otherwise, indent + "    ")]
        return lines


class Translation:
    """A kernel's statements, and the names of what it returns."""

    def __init__(self, function: FunctionType, inplace: tuple[str, ...]) -> None:
        helpers: dict[FunctionType, tuple[str, list[Line]]] = {}
        self._source = source = Source(function, helpers)
        self._helpers = [line for _, lines in helpers.values() for line in lines]
        self._name = function.__name__
        self._inplace = inplace
        self.origin = source.origin
        self._values = [each.value for each in source.returns if each.value and ast.unparse(each.value) != "None"]
        self._returns_early = any(each is not source.body[-1] for each in source.returns)
        if self._returns_early and inplace:
            raise source.error(source.returns[0], "a kernel that writes in place can return only at its end")
        if not self._values and not inplace:
            raise Error(f"{self.origin[0]}: '{self._name}' returns nothing; name what it writes, as in inplace=['x']")

    def counts(self) -> list[int]:
        """How many results it may have, where -1 is one that is no tuple. A call does not show how many it gives."""
        tuples = [len(each.elts) for each in self._values if isinstance(each, ast.Tuple)]
        if not self._values:
            return [0]
        return list(dict.fromkeys(tuples if len(tuples) == len(self._values) else [-1, *tuples, 2, 3, 4]))

    def compute(self, count: int) -> tuple[list[Line], list[str]]:
        source = self._source
        if count == 0:
            return self._helpers + source.lines([each for each in source.body if each not in source.returns]), []
        fresh = (name for k in range(1 << 20) if (name := f"out_{k}" if k else "out") not in source.locals)
        names = [next(fresh) for _ in range(abs(count))]
        targets = names[0] if count < 0 else ", ".join(names) + "," * (count == 1)
        if self._returns_early:
            call = Line(f"{targets} = {self._name}_body({', '.join(source.parameters)})", self.origin)
            return [*self._helpers, *source.definition(f"{self._name}_body"), call], names
        lines, (last,) = self._helpers + source.lines(source.body[:-1]), source.lines(source.body[-1:])
        value = self._values[0]
        if count > 0 and not isinstance(value, ast.Tuple):
            return [*lines, Line(f"{targets} = {ast.unparse(value)}", last.origin)], names
        for k, part in enumerate(value.elts if isinstance(value, ast.Tuple) else [value]):
            text = ast.unparse(part)
            if text in self._inplace or (text in source.locals and text not in [*source.parameters, *names]):
                names[k] = text
            else:
                lines.append(Line(f"{names[k]} = {text}", last.origin))
        return lines, names
