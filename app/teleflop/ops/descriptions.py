"""The docstrings under the fields of a declaration.

Pydantic's `use_attribute_docstrings` searches for each class's source anew. For the whole catalogue
that takes a third of a second, in every process. Here each module is parsed once.
"""

import ast
import inspect
import sys
from functools import cache
from itertools import pairwise


def descriptions(cls: type) -> dict[str, str]:
    """By name, of the fields that the class itself declares."""
    return _by_class(cls.__module__).get(cls.__name__, {})


@cache
def _by_class(module: str) -> dict[str, dict[str, str]]:
    tree = ast.parse(inspect.getsource(sys.modules[module]))
    return {node.name: _of(node) for node in tree.body if isinstance(node, ast.ClassDef)}


def _of(node: ast.ClassDef) -> dict[str, str]:
    found = {}
    for pair in pairwise(node.body):
        match pair:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(ast.Constant(str(text))):
                found[name] = inspect.cleandoc(text)
    return found
