"""The rule language: `load` parses rules, and `bind` turns them into logic over a catalog."""

from fsconstraints.dsl.context import Facts
from fsconstraints.dsl.diagnostics import Diagnostic, RuleError
from fsconstraints.dsl.groups import Family
from fsconstraints.dsl.logic import Members
from fsconstraints.dsl.program import Program, Rules, load
from fsconstraints.dsl.statements import bind, bind_groups, bind_number, bind_units

__all__ = [
    "Diagnostic",
    "Facts",
    "Family",
    "Members",
    "Program",
    "RuleError",
    "Rules",
    "bind",
    "bind_groups",
    "bind_number",
    "bind_units",
    "load",
]
