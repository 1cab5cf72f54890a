"""Run a benchmark by name: python -m tools.benchmarks NAME ARGUMENTS"""

import ast
import runpy
import sys
from pathlib import Path

sources = {path.stem: path.read_text() for path in sorted(Path(__file__).parent.glob("[a-z]*.py"))}
runnable = {name: text for name, text in sources.items() if '__name__ == "__main__"' in text}

if sys.argv[1:] and sys.argv[1] in runnable:
    runpy.run_module(f"{__package__}.{sys.argv.pop(1)}", run_name="__main__", alter_sys=True)
else:
    print(__doc__, end="\n\n")
    for name, text in runnable.items():
        print(f"{name:16}{ast.get_docstring(ast.parse(text)).splitlines()[0]}")
    sys.exit(sys.argv[1:] not in ([], ["-h"], ["--help"]))
