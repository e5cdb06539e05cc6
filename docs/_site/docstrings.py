"""A Griffe extension: the API reference shows numpydoc's types as they are written.

Griffe would read "array, shape (..., n)" as Python, take the first of several choices for the
default, and give names that share an entry the annotation of the first.
"""

from typing import Any

from griffe import Docstring, DocstringSectionParameters, Extension, Object


class TypesAsWritten(Extension):
    def on_object(self, *, obj: Object, **_: Any) -> None:
        if obj.docstring is None:
            return
        obj.docstring.parse("numpy")  # This warns of parameters that the signature lacks.
        sections = Docstring(obj.docstring.value).parse("numpy", warnings=False)
        for section in sections:
            if isinstance(section, DocstringSectionParameters):
                for parameter in section.value:
                    parameter.value = None
        obj.docstring.parsed = sections
