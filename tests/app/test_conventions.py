import ast
import re
from collections import defaultdict
from pathlib import Path

import gmmex
import gmmex_core


def test_no_public_class_name_is_defined_twice():
    files_by_name = defaultdict(list)
    for package in (gmmex, gmmex_core):
        for file in Path(package.__file__).parent.rglob("*.py"):
            for node in ast.parse(file.read_text("utf-8")).body:
                if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                    files_by_name[node.name].append(str(file))
    assert files_by_name
    assert {name: files for name, files in files_by_name.items() if len(files) > 1} == {}


def test_the_window_opens_no_transaction():
    files = (Path(gmmex.__file__).parent / "gui").rglob("*.py")
    assert [file for file in files if re.search(r"\.(reading|writing)\(\)", file.read_text("utf-8"))] == []
