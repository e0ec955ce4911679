"""What a name does where it stands in the syntax tree: it is defined, imported, or a member of something."""

import re

from tree_sitter import Node

from cve_agent.package.syntax.grammar import (
    ancestors,
    field_of,
    text_of,
)

IMPORTS = (
    "import_statement",
    "import_from_statement",
    "import_spec",
    "import_declaration",
    "use_declaration",
)
_FUNCTION = re.compile(
    r"(function|method|constructor)_(definition|declaration|item|expression)|lambda|arrow_function|func_literal"
)
# By the parent's type: the field that holds the member, and the one that holds what it is a member of.
_MEMBERS = {
    "attribute": ("attribute", "object"),
    "member_expression": ("property", "object"),
    "selector_expression": ("field", "operand"),
    "qualified_type": ("name", "package"),
    "field_expression": ("field", "value"),
    "field_access": ("field", "object"),
    "method_invocation": ("name", "object"),
    "scoped_identifier": ("name", "path"),
    "scoped_type_identifier": ("name", "path"),
    "nested_type_identifier": ("name", "module"),
}
_BINDERS = re.compile(
    r"assignment|for_statement|for_in_(clause|statement)|short_var_declaration|range_clause|receive_statement|assignment_pattern"
)
_TRANSPARENT = re.compile(r"expression_list|tuple|list|\w*pattern(_list)?")
_HOLDERS = re.compile(
    r"\w*parameters|typed_parameter|as_pattern_target|type_parameter|enum_body|global_statement|labeled_statement|label"
)
_USES_A_NAME = (
    "keyword_argument",
    "method_invocation",
    "struct_expression",
    "marker_annotation",
    "annotation",
    "generic_type",
    "nested_type_identifier",
    "export_specifier",
    "jsx_opening_element",
    "jsx_closing_element",
    "jsx_self_closing_element",
)


def is_import(node: Node) -> bool:
    is_passed_on = node.type == "export_statement" and node.child_by_field_name("source") is not None
    return node.type in IMPORTS or is_passed_on


def is_markup(node: Node) -> bool:
    """An HTML tag or an attribute in JSX, or a label."""
    kind = node.parent.type if node.parent else ""
    is_tag = kind.startswith("jsx_") and kind.endswith("_element") and text_of(node)[:1].islower()
    return is_tag or kind in ("jsx_attribute", "jsx_namespace_name") or node.type == "statement_identifier"


def owner_of(node: Node) -> Node | None:
    """What the name is a member or a keyword of; None for a bare name."""
    parent = node.parent
    if parent is None:
        return None
    member, owner = _MEMBERS.get(parent.type, ("", ""))
    if member and field_of(node) == member:
        return parent.child_by_field_name(owner)
    if parent.type == "keyword_argument" and field_of(node) == "name":
        return next(
            (call.child_by_field_name("function") for call in ancestors(node) if call.type == "call"), parent
        )
    is_key = (
        parent.type == "literal_element"
        and parent.parent
        and parent.parent.type == "keyed_element"
        and parent.next_named_sibling
    )
    if is_key or node.type == "field_identifier":
        literals = (
            literal.child_by_field_name("type")
            for literal in ancestors(node)
            if literal.type == "composite_literal"
        )
        return next(filter(None, literals), parent)
    # Inside a Rust macro call the grammar sees only tokens.
    if parent.type == "token_tree" and (dot := node.prev_sibling) and dot.type in (".", "::"):
        return dot.prev_sibling
    return None


def defines(node: Node) -> bool:
    parent, role = node.parent, field_of(node)
    if parent is None:
        return False
    if owner_of(node) is not None and parent.type in _MEMBERS:
        return field_of(parent) == "left" and bool(
            parent.parent and parent.parent.type in ("assignment", "assignment_expression")
        )
    if parent.type == "infer_type":
        return node == parent.named_children[0]
    if parent.type == "token_tree":
        return text_of(node.prev_sibling) in (b"let", b"mut", b"fn", b"struct", b"for", b"const")
    if role in ("name", "key"):
        return parent.type not in _USES_A_NAME and (role == "name" or node.type == "property_identifier")
    while role not in ("type", "right") and parent.parent and _TRANSPARENT.fullmatch(parent.type):
        parent, role = parent.parent, field_of(parent)
    if role == "left":
        return bool(_BINDERS.fullmatch(parent.type))
    return role in ("pattern", "alias", "parameter", "parameters", "name") or (
        role != "type" and bool(_HOLDERS.fullmatch(parent.type))
    )


def function_of(node: Node) -> Node | None:
    """The outermost function whose parameters or body hold the node."""
    functions = [parent for parent in ancestors(node) if _FUNCTION.fullmatch(parent.type)]
    return (
        None if not functions or (functions == [node.parent] and field_of(node) == "name") else functions[-1]
    )
