"""The files in a request's body."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request

from grainseek import images
from grainseek.errors import UsageError
from grainseek.images import ImageInput
from grainseek.images.decoding.quick import small_bytes

_MOST_EXAMPLES = 16
REPEATABLE = "like", "unlike"


@dataclass(frozen=True)
class Uploads:
    image: ImageInput | None = None
    like: Sequence[ImageInput] = ()
    unlike: Sequence[ImageInput] = ()
    hits: bytes | None = None

    @classmethod
    async def of(cls, request: Request, names: Collection[str]) -> Uploads:
        """The body as the image, or the files of a form that may have those `names`."""
        if not request.headers.get("content-type", "").lower().startswith("multipart/"):
            return cls(await request.body() or None)
        files: dict[str, Any] = {}
        async with request.form(max_files=1 + 2 * _MOST_EXAMPLES, max_fields=16) as form:
            for name, part in form.multi_items():
                if isinstance(part, str) or name not in names:
                    raise UsageError(
                        f"form field {name!r}: this form has only the files {', '.join(names)}. "
                        "Options go in the address."
                    )
                if name in REPEATABLE:
                    files.setdefault(name, []).append(await part.read())
                elif name in files:
                    raise UsageError(f"form field {name!r}: given twice")
                else:
                    files[name] = await part.read() or None
        return cls(**files)

    def checked(self, megapixels: float) -> Uploads:
        """A small, plain file is decoded at once. Any other is judged by its header first."""

        def one(upload: Any) -> ImageInput:
            pixels = small_bytes(upload)
            if pixels is not None and pixels.shape[0] * pixels.shape[1] <= megapixels * 1e6:
                return pixels
            facts = images.facts(upload)
            if facts.decoded > megapixels * 1e6:
                raise HTTPException(
                    413,
                    f"{facts.size[0]} x {facts.size[1]} pixels, which decode as "
                    f"{facts.decoded / 1e6:.3g} megapixels: an upload may have {megapixels:g} at "
                    "most. Send a part of it, or a smaller copy.",
                )
            return upload  # type: ignore[no-any-return]

        image = None if self.image is None else one(self.image)
        like, unlike = [*map(one, self.like)], [*map(one, self.unlike)]
        return replace(self, image=image, like=like, unlike=unlike)

    def required(self) -> ImageInput:
        if self.image is None:
            raise UsageError("send an image, as the body or as the form's file `image`")
        return self.image
