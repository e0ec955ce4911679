"""The languages that have a grammar, and what their trees call comments, definitions and branches."""

import posixpath
import re
from typing import NamedTuple


class Language(NamedTuple):
    grammar: str
    suffixes: tuple[str, ...]
    comments: tuple[str, ...]
    strings: tuple[str, ...]
    functions: tuple[str, ...]
    containers: tuple[str, ...]
    """Classes, modules and the other named things that hold functions or members."""
    cases: tuple[str, ...]
    controls: tuple[str, ...]
    """Statements and clauses that decide whether their body runs."""

    @property
    def is_c(self) -> bool:
        """C or C++, which have a preprocessor."""
        return self.grammar in ("c", "cpp")

    @property
    def is_indented(self) -> bool:
        return self.grammar == "python"


def _language(grammar: str, **kinds: str) -> Language:
    return Language(grammar, **{field: tuple(names.split()) for field, names in kinds.items()})


def _with(base: Language, grammar: str, suffixes: str, **more: str) -> Language:
    fields = {field: " ".join(kinds) for field, kinds in base._asdict().items() if field != "grammar"}
    fields |= {field: f"{fields[field]} {names}" for field, names in more.items()}
    return _language(grammar, **fields | {"suffixes": suffixes})


_LOOPS = "if_statement for_statement while_statement do_statement"
C = _language(
    "c",
    suffixes=".c .h",
    comments="comment",
    strings="string_literal char_literal",
    functions="function_definition preproc_function_def",
    containers="struct_specifier union_specifier enum_specifier init_declarator",
    cases="case_statement",
    controls=f"{_LOOPS} else_clause",
)
CPP = _with(
    C,
    "cpp",
    ".cc .cpp .cxx .c++ .C .hh .hpp .hxx .inc .inl .ipp .tcc",
    strings="raw_string_literal",
    containers="class_specifier namespace_definition",
    controls="for_range_loop try_statement catch_clause lambda_expression",
)
_JAVASCRIPT = _language(
    "javascript",
    suffixes=".js .mjs .cjs .jsx",
    comments="comment",
    strings="string template_string regex",
    functions="function_declaration generator_function_declaration method_definition function_expression"
    " arrow_function",
    containers="class_declaration class object",
    cases="switch_case switch_default",
    controls=f"{_LOOPS} else_clause for_in_statement try_statement catch_clause",
)
_TYPED = "abstract_class_declaration interface_declaration enum_declaration internal_module"
_LANGUAGES = (
    C,
    CPP,
    _JAVASCRIPT,
    _with(_JAVASCRIPT, "typescript", ".ts .mts .cts", containers=_TYPED),
    _with(_JAVASCRIPT, "tsx", ".tsx", containers=_TYPED),
    _language(
        "python",
        suffixes=".py .pyi",
        comments="comment",
        strings="string",
        functions="function_definition",
        containers="class_definition",
        cases="case_clause",
        controls="if_statement elif_clause else_clause for_statement while_statement try_statement"
        " except_clause with_statement",
    ),
    _language(
        "go",
        suffixes=".go",
        comments="comment",
        strings="interpreted_string_literal raw_string_literal rune_literal",
        functions="function_declaration method_declaration",
        containers="type_spec",
        cases="expression_case type_case communication_case default_case",
        controls="if_statement for_statement func_literal",
    ),
    _language(
        "rust",
        suffixes=".rs",
        comments="line_comment block_comment",
        strings="string_literal raw_string_literal char_literal",
        functions="function_item macro_definition",
        containers="impl_item trait_item mod_item struct_item enum_item",
        cases="match_arm",
        controls="if_expression else_clause for_expression while_expression closure_expression",
    ),
    _language(
        "java",
        suffixes=".java",
        comments="line_comment block_comment",
        strings="string_literal character_literal",
        functions="method_declaration constructor_declaration",
        containers="class_declaration interface_declaration enum_declaration enum_constant"
        " record_declaration",
        cases="switch_block_statement_group switch_rule",
        controls=f"{_LOOPS} enhanced_for_statement try_statement catch_clause lambda_expression",
    ),
)
_BY_SUFFIX = {suffix: language for language in _LANGUAGES for suffix in language.suffixes}
_CPP_HEADER = re.compile(rb"\n[ \t]*(?:class \w[\w ]*+\s*[{:;]|namespace \w+\s*\{|template ?<)")


def suffix_of(path: str) -> str:
    return posixpath.splitext(path.removesuffix(".in"))[1]


def family_of(path: str) -> str:
    """Equal for two files of which one could be a copy of the other."""
    suffix = path[max(path.rfind("."), 0) :]
    language = _BY_SUFFIX.get(suffix_of(path) if suffix == ".in" else suffix)
    if language is None:
        return path.rpartition("/")[2] if "/" in suffix else suffix
    return "c" if language.is_c else "javascript" if "class" in language.containers else language.grammar


def language_of(path: str, data: bytes = b"") -> Language | None:
    """The content tells a C++ header from a C one."""
    suffix = suffix_of(path)
    if suffix in (".inc", ".def") and "makefile" in posixpath.basename(path).lower():
        return None
    return CPP if suffix == ".h" and _CPP_HEADER.search(b"\n" + data) else _BY_SUFFIX.get(suffix)
