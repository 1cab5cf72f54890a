"""Texture search inside a service of your own.

INDEX=stones.idx uvicorn service:app --app-dir examples
curl -F photo=@examples/sample.png "localhost:8000/similar?k=3"
"""

import os
from typing import Annotated

from fastapi import FastAPI, HTTPException, Query, UploadFile

import grainseek

MOST_BYTES = 20_000_000

# Opened once, for every thread, and for every process that `gunicorn --preload` forks.
index = grainseek.Index.open(os.environ["INDEX"])
index.warmup()
app = FastAPI()


@app.post("/similar")
def similar(photo: UploadFile, k: Annotated[int, Query(ge=1, le=100)] = 10) -> list[grainseek.Hit]:
    """A plain `def` runs on FastAPI's threads, and a search releases the GIL."""
    image = photo.file.read(MOST_BYTES + 1)
    if len(image) > MOST_BYTES:
        raise HTTPException(413, f"a photo may have {MOST_BYTES:,} bytes at most")
    try:
        return index.search(image, k)
    except grainseek.GrainseekError as error:
        raise HTTPException(422, str(error)) from None
