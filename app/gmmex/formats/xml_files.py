"""Parsing an XML label file, in the encoding that it declares, without entities and without the network."""

import re
from typing import TypeAlias

from lxml import etree

from gmmex_core.errors import GmmexError

Element: TypeAlias = etree._Element

_BARE_AMPERSAND = re.compile(rb"&(?!#?\w+;)")
_NO_ENTITIES = "XML entities are not allowed"


def parse_xml(data: bytes, encoding: str | None = None) -> Element:
    """Return a document's root element, with no namespaces in its tags. `encoding` overrides the declared one."""
    parser = etree.XMLParser(
        encoding=encoding, resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True
    )
    try:
        root = etree.fromstring(data.lstrip(), parser)
    except etree.XMLSyntaxError as error:
        raise GmmexError(_explain(error, data.lstrip())) from None
    if root.getroottree().docinfo.doctype and next(root.iter(etree.Entity), None) is not None:
        raise GmmexError(_NO_ENTITIES)
    if root.nsmap:
        for element in root.iter(etree.Element):
            element.tag = etree.QName(element).localname
    return root


def _explain(error: etree.XMLSyntaxError, data: bytes) -> str:
    """Say why a document was refused, and how to mend it where that is known."""
    if b"<!ENTITY" in data:
        return _NO_ENTITIES
    line_number = error.lineno or 1
    if _BARE_AMPERSAND.search(b"".join(data.split(b"\n")[line_number - 1 : line_number])):
        return f"it is not valid XML: line {line_number} has a bare '&'; write it as '&amp;'"
    if "encoding" in error.msg.lower():
        return f"the text cannot be decoded ({error.msg}); save it in the encoding that it declares, or else as UTF-8"
    return f"it is not valid XML ({error.msg})"
