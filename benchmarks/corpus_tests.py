"""How to build and run the regression test that a corpus case's upstream commits bring.

Commands run at the top of the source tree. `added/PATH` holds the lines that upstream adds to PATH, which for
a new file is all of it. No test reaches a network.
"""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Test:
    script: str
    """Shell that exits with 0 if the test passes."""
    patched: tuple[str, ...] = ()
    """Test files that get upstream's hunks."""
    sources: str = ""
    """Globs of the C files that make `./program`."""
    without: str = ""
    """A pattern of sources to leave out."""
    flags: str = ""
    libraries: str = ""
    setup: str = ""
    """Shell that runs before the build."""


def avahi(name: str) -> Test:
    test = f"avahi-common/{name}-test.c"
    parts = ("alternative", "domain", "malloc", "utf8", "address", "error")
    return Test("./program", (test,), " ".join((test, *(f"avahi-common/{part}.c" for part in parts))))


def gnutls(name: str) -> Test:
    """The rest of the library comes from Debian's static build of the same release."""
    return Test(
        "./program",
        (f"tests/{name}.c",),
        f"tests/{name}.c tests/utils.c lib/x509/name_constraints.c",
        libraries="-l:libgnutls.a -lnettle -lhogweed -lgmp -ltasn1 -lp11-kit -lidn2 -lunistring",
    )


def jinja(file: str, name: str) -> Test:
    test = f"tests/{file}"
    return Test(f"PYTHONPATH=src python3 -m pytest -q --tb=no {test} -k {name}", (test,))


def jq(script: str) -> Test:
    return Test(script, sources="src/*.c", without="inject_errors", libraries="-lonig -lm -lpthread")


def libarchive(name: str) -> Test:
    test = f"libarchive/test/{name}.c"
    return Test(
        "cp added/libarchive/test/*.uu libarchive/test; ./program -v -r $PWD/libarchive/test",
        (test,),
        f"{test} test_utils/*.c libarchive/*.c",
        flags="-Ilisted -Ilibarchive/test -isystem /usr/include/libxml2",
        libraries="-lacl -lcrypto -lnettle -lxml2 -llzma -lzstd -llz4 -lbz2 -lz",
        setup=f"mkdir listed; grep ^DEFINE_TEST added/{test} > listed/list.h",
    )


def libxml2(program: str, script: str) -> Test:
    return Test(
        f"cp -r added/test added/result .; {script}",
        sources="*.c",
        without=rf"^(?!{program}\.c)(test|run|trio|xmllint|xmlcatalog)",
        libraries="-lz -llzma -lm -lreadline -lhistory",
    )


EXPAT = Test(
    "./program",
    ("expat/tests/runtests.c",),
    "expat/tests/*.c expat/lib/xmlparse.c expat/lib/xmlrole.c expat/lib/xmltok.c",
)
JQ_TEST = jq("./program --run-tests < added/tests/jq.test")
JQ_SHTEST = jq(
    "JQ=./program d=$TMPDIR mods=added/tests/modules; . <(sed -n '/^# CVE-/,$p' added/tests/shtest)"
)
# The schema is invalid, so xmllint must report upstream's error and exit with its status for that.
XML_SCHEMA = libxml2(
    "xmllint",
    "./program --nonet --schema ./test/schemas/issue491_0.xsd test/schemas/issue491_0.xml 2> log "
    "|| [ $? = 5 ] || { cat log; exit 1; }; grep -Ff result/schemas/issue491_0_0.err log",
)
# Upstream's expected output is that of a build without readline, which would echo the commands.
XML_SHELL = replace(
    libxml2(
        "xmllint",
        "./program --nonet --shell test/scripts/long_command.xml < test/scripts/long_command.script "
        "| diff - result/scripts/long_command",
    ),
    flags="-Iplain",
    setup="mkdir plain; printf '#include_next <config.h>\\n#undef HAVE_LIBREADLINE\\n' > plain/config.h",
)

TESTS = {
    "avahi_0.8_CVE-2023-38470": avahi("domain"),
    "avahi_0.8_CVE-2023-38473": avahi("alternative"),
    "expat_2.2.10_CVE-2022-23852": EXPAT,
    "expat_2.2.10_CVE-2022-40674": EXPAT,
    "expat_2.2.10_CVE-2022-43680": EXPAT,
    "gnutls28_3.7.9_CVE-2026-3833": gnutls("name-constraints"),
    "gnutls28_3.7.9_CVE-2026-42011": gnutls("name-constraints-merge"),
    "jinja2_3.1.2_CVE-2024-22195": jinja("test_filters.py", "xmlattr"),
    "jinja2_3.1.2_CVE-2024-34064": jinja("test_filters.py", "xmlattr"),
    "jinja2_3.1.2_CVE-2024-56201": jinja("test_compile.py", "curly_name"),
    "jinja2_3.1.2_CVE-2024-56326": jinja("test_security.py", "indirect_call"),
    "jq_1.6_CVE-2025-48060": JQ_TEST,
    "jq_1.6_CVE-2026-33947": JQ_TEST,
    "jq_1.6_CVE-2026-33948": JQ_SHTEST,
    "jq_1.6_CVE-2026-39956": JQ_TEST,
    "jq_1.6_CVE-2026-41256": JQ_SHTEST,
    "jq_1.6_CVE-2026-43895": JQ_SHTEST,
    "jq_1.6_CVE-2026-43896": JQ_TEST,
    "jq_1.6_CVE-2026-44777": JQ_SHTEST,
    "jq_1.6_CVE-2026-47770": JQ_TEST,
    "jq_1.6_CVE-2026-54679": JQ_TEST,
    "libarchive_3.6.2_CVE-2025-5915": libarchive("test_read_format_rar_overflow"),
    "libarchive_3.6.2_CVE-2025-5916": libarchive("test_read_format_warc"),
    "libarchive_3.6.2_CVE-2026-4111": libarchive("test_read_format_rar5_loop_bug"),
    "libxml2_2.9.10+dfsg_CVE-2023-28484": XML_SCHEMA,
    "libxml2_2.9.14+dfsg_CVE-2023-28484": XML_SCHEMA,
    "libxml2_2.9.14+dfsg_CVE-2025-6170": XML_SHELL,
    "libxml2_2.9.14+dfsg_CVE-2025-8732": libxml2(
        "xmlcatalog", "./program --shell test/catalogs/recursive.sgml | diff - result/catalogs/recursive"
    ),
}
