"""The work of the routes that need `--writable`."""

import json

from grainseek.errors import UsageError
from grainseek.web.call import Call
from grainseek.web.parameters import Addition, Named


def add(asked: Addition, call: Call) -> None:
    try:
        meta = json.loads(asked.meta)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"meta: not JSON: {error}") from None
    call.index.add(asked.key, call.uploads.required(), meta)


def remove(asked: Named, call: Call) -> None:
    call.index.remove(asked.key)
