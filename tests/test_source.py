"""The source as its readers meet it: public docstrings are complete, and class names unique."""

import ast
import dataclasses
import inspect
import os
import re
from collections import defaultdict
from importlib import import_module
from pathlib import Path

import pytest

import fsconstraints as fs

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="module")
def homes():
    """For each name of a class, the modules that define one."""
    found = defaultdict(set)
    for top in ("fsconstraints", "dsl", "rl"):
        for folder, _, files in os.walk(ROOT / top):
            for file in (Path(folder, name) for name in files if name.endswith(".py")):
                parts = file.relative_to(ROOT).with_suffix("").parts
                module = ".".join(parts if top == "fsconstraints" else ("fsconstraints", *parts))
                for node in ast.parse(file.read_text(encoding="utf-8")).body:
                    if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                        found[node.name].add(module.removesuffix(".__init__"))
    return {name: sorted(modules) for name, modules in found.items()}


def is_ours(thing):
    return getattr(thing, "__module__", "").startswith("fsconstraints")


def public_members(owner):
    """Our methods and properties, as (name, function, is a property), less what `fit` sets."""
    for name in dir(owner):
        member = inspect.getattr_static(owner, name)
        function = getattr(member, "fget", None) or getattr(member, "func", None)
        callable_ = function or getattr(owner, name, None)
        if isinstance(member, classmethod) and owner.__name__ not in fs.__all__:
            continue  # Users are handed such objects, and do not make them.
        if name == name.strip("_") and inspect.isroutine(callable_) and is_ours(callable_):
            yield name, callable_, function is not None


def public_things(homes):
    """The exported classes and functions, and every class that they return or hold."""
    waiting = [getattr(fs, name) for name in fs.__all__]
    waiting += [getattr(fs.rules, name) for name in fs.rules.__all__]
    seen = []
    while waiting:
        if not (is_ours(thing := waiting.pop()) and callable(thing)) or thing in seen:
            continue
        seen.append(thing)
        functions = [f for _, f, _ in public_members(thing)] if inspect.isclass(thing) else [thing]
        types = [function.__annotations__.get("return") for function in functions]
        if dataclasses.is_dataclass(thing) and thing.__module__ != fs.rules.__name__:
            types += [f.type for f in dataclasses.fields(thing) if not f.name.startswith("_")]
        scope = vars(inspect.getmodule(thing))
        for name in set(re.findall(r"\w+", str(types))) & set(homes):
            # A class that is imported only for type checkers is not in the module's scope.
            waiting.append(scope.get(name) or getattr(import_module(homes[name][0]), name))
    return seen


def entries(doc, heading):
    """The names that a NumPy-style section lists."""
    section = re.search(rf"(?ms)^{heading}\n-+\n(.*?)(?=^\w[\w ]*\n---|\Z)", doc)
    lines = re.findall(r"(?m)^\S[^:\n]*", section[1]) if section else []
    return {name for line in lines for name in re.findall(r"\w+", line)}


def faults(label, thing, doc, is_property=False):
    if not doc:
        yield f"{label} has no docstring"
        return
    if placeholder := re.search(r"(?m)^\{\w+\}$", doc):
        yield f"{label} has the unfilled line {placeholder[0]}"
    is_class = inspect.isclass(thing)
    if is_property or (is_class and not (thing.__name__ in fs.__all__ and has_own_init(thing))):
        return  # Users do not call these.
    signature = inspect.signature(thing)
    named = entries(doc, "Parameters") | (entries(doc, "Attributes") if is_class else set())
    public = (name for name in signature.parameters if not name.startswith("_"))
    if missing := [name for name in public if name not in {"self", *named}]:
        yield f"{label} lacks the parameters {', '.join(missing)}"
    returns = not is_class and signature.return_annotation not in (None, "None")
    if returns and not entries(doc, "Returns") and not entries(doc, "Yields"):
        yield f"{label} lacks Returns"


def has_own_init(cls):
    return is_ours(cls.__init__)


def test_public_docstrings_name_their_parameters_and_what_they_return(homes):
    found = set()
    for thing in public_things(homes):
        # A dataclass without a docstring is given its signature as one.
        doc = re.sub(rf"^{thing.__name__}\(.*", "", inspect.cleandoc(thing.__doc__ or ""))
        found.update(faults(thing.__name__, thing, doc))
        for name, member, is_property in public_members(thing) if inspect.isclass(thing) else ():
            found.update(
                faults(f"{thing.__name__}.{name}", member, inspect.getdoc(member), is_property)
            )
    assert not found, "\n".join(sorted(found))


def test_no_two_classes_share_a_name(homes):
    assert not [(name, modules) for name, modules in homes.items() if len(modules) > 1]
