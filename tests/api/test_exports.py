"""The names that `pacnet` exports."""

import ast
from pathlib import Path

import pytest

import pacnet


def test_name_table_matches_typed_imports():
    tree = ast.parse(Path(pacnet.__file__).read_text(encoding="utf-8"))
    (type_checking_block,) = [node for node in tree.body if isinstance(node, ast.If)]
    typed_imports = {
        alias.asname: statement.module
        for statement in type_checking_block.body
        for alias in statement.names
    }
    assert typed_imports == pacnet._MODULE_BY_NAME


def test_unknown_name_raises_attribute_error():
    with pytest.raises(AttributeError, match="no attribute 'trian'"):
        _ = pacnet.trian
