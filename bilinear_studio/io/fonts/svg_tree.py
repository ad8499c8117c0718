"""Rearranging an SVG so that svgelements, which reads once from the top, sees what a browser would.

It applies a style sheet only to what follows, draws masks and symbols where they stand, and passes over
selectors that it does not know.
"""

import io
import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import svgelements

from bilinear_studio.core.errors import InputError

MAX_ELEMENT_COUNT = 5000
KIND_ATTRIBUTE = "data-kind"
"""Says what a group was before: clipPath, mask or symbol."""

_NAMESPACE = "{http://www.w3.org/2000/svg}"
_UNDRAWN = ("metadata", "marker", "pattern", "filter", "foreignObject", "font", "script")
_PLAIN_SELECTOR = re.compile(r"\*|#[\w-]+|[\w-]*(\.[\w-]+)?")


def parse_svg(path: Path) -> Any:
    """The drawing, with each clipping path and mask among its `objects` as a group."""
    root = ElementTree.fromstring(path.read_bytes())
    if root.tag.removeprefix(_NAMESPACE) != "svg":
        raise InputError(f"{path} is not an SVG drawing.")
    root.tag, definitions = "svg", Element("defs")
    _collect_definitions(root, definitions)
    root.insert(0, definitions)
    definitions[:] = sorted(definitions, key=lambda element: element.tag != "style")
    for sheet in definitions.iter("style"):
        sheet.text = _normalize_styles(path, sheet.text or "")
    elements_by_href = {f"#{element.get('id')}": element for element in root.iter()}
    _check_size(path, root, elements_by_href)
    for use in root.iter("use"):
        if (target := elements_by_href.get(_get_href(use))) is not None and target.get(
            KIND_ATTRIBUTE
        ) == "symbol":
            _position_symbol(use, target)
    return svgelements.SVG.parse(io.BytesIO(ElementTree.tostring(root)), reify=False, on_error="raise")


def _collect_definitions(parent: Element, definitions: Element) -> None:
    """Drop what is never drawn, and move what others refer to into `definitions`."""
    kept = []
    for child in parent:
        tag = child.tag = child.tag.removeprefix(_NAMESPACE)
        is_text = tag in ("text", "flowRoot")
        if tag in _UNDRAWN or "{" in tag or (is_text and not "".join(child.itertext()).strip()):
            continue
        if is_text:
            child.tag, child[:] = "text", []
        if style := child.get("style"):
            child.set("style", style.replace("!important", ""))
        _collect_definitions(child, definitions)
        if tag in ("clipPath", "mask", "symbol"):
            child.tag = "g"
            child.set(KIND_ATTRIBUTE, tag)
            for attribute in ("x", "y", "width", "height"):  # svgelements would hand them down to shapes.
                child.attrib.pop(attribute, None)
        if tag in ("clipPath", "mask", "symbol", "style"):
            definitions.append(child)
        else:
            kept.append(child)
    parent[:] = kept


def _normalize_styles(path: Path, text: str) -> str:
    text = re.sub(r"/\*.*?(\*/|$)|!important", "", text, flags=re.DOTALL)
    rules = [rule.partition("{") for rule in text.split("}") if "{" in rule]
    rules = [rule for rule in rules if "@font-face" not in rule[0]]
    for selector in (each.strip() for rule in rules for each in rule[0].split(",")):
        if not _PLAIN_SELECTOR.fullmatch(selector):
            raise InputError(
                f"{path} has the CSS rule “{' '.join(selector.split())}”. Save it with inline styles."
            )
    return "".join(f"{selectors}{{{body};}}" for selectors, _, body in rules)


def _get_href(use: Element) -> str:
    return use.get("href") or use.get("{http://www.w3.org/1999/xlink}href", "")


def _check_size(path: Path, root: Element, elements_by_href: dict[str, Element]) -> None:
    """Copies count too, since a few lines of them can make millions, or never end."""
    stack = [root]
    for _ in range(MAX_ELEMENT_COUNT):
        element = stack.pop()
        stack += element
        if element.tag == "use" and _get_href(element) in elements_by_href:
            stack.append(elements_by_href[_get_href(element)])
        if not stack:
            return
    raise InputError(f"{path} is over the limit of {MAX_ELEMENT_COUNT} elements for an SVG glyph.")


def _position_symbol(use: Element, symbol: Element) -> None:
    if "viewBox" not in symbol.attrib:
        return
    box = svgelements.Viewbox(symbol.get("viewBox"))
    defaults = {"x": 0, "y": 0, "width": box.width, "height": box.height}
    viewport = [svgelements.Length(use.attrib.pop(key, value)).value() for key, value in defaults.items()]
    aspect = symbol.get("preserveAspectRatio")
    fit = box.viewbox_transform(*viewport, box.x, box.y, box.width, box.height, aspect)
    use.set("transform", f"{use.get('transform', '')} {fit}")
