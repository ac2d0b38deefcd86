"""The pages' templates. Whatever is put into one is escaped."""

import base64

import jinja2


def data_url(contents: bytes, kind: str = "png") -> str:
    """An address that holds an image file."""
    return f"data:image/{kind};base64,{base64.b64encode(contents).decode()}"


def template(name: str) -> jinja2.Template:
    """The template in this package's file ``name``."""
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("gsjax.reporting", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    pages.filters["url"] = data_url
    return pages.get_template(name)
