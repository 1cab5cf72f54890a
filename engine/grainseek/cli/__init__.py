"""The command line: argument parsing and presentation, and no logic.

Commands import lazily, so that `--help` loads no numerical library.
"""

import gc
import io
import os
import sys
import warnings

lazy from grainseek.cli.app import app as commands  # `app` is the module, once that is loaded
lazy from grainseek.cli.output import say
lazy from grainseek.errors import GrainseekError, UsageError


def main() -> None:

    # Importing numba makes a few hundred thousand objects, none of them garbage.
    gc.set_threshold(200_000)
    # Our own threads fill the cores; a BLAS that spins up more only competes with them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that its encoding lacks is spelled out
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.showwarning = lambda message, *_, **__: say(str(message))
    try:
        commands(prog_name="grainseek")
    except GrainseekError as error:
        say(str(error))
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except OSError as error:
        say(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        sys.exit(1)
    finally:
        gc.freeze()  # or the interpreter walks them all once more on its way out
