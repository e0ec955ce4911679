import pytest

from tests.support.trees import roles

AM = "bin_PROGRAMS = quill\nquill_SOURCES = main.c\n"
MAKE = "all: quill\nquill: main.o\n"
CMAKE = "add_executable(quill main.c)\ninstall(TARGETS quill)\n"
MESON = "project('quill', 'c')\nexecutable('quill', 'main.c', install: true)\n"
UNIT = "tests/unit.c"
PYTHON = {"pyproject.toml": "", "quill/__init__.py": ""}
SRC_LAYOUT = {
    "pyproject.toml": "[project]",
    "src/quill/__init__.py": "",
    "mockserver/__init__.py": "",
    "tests/test_a.py": "import mockserver",
}
INTO = "%{buildroot}%{_datadir}/quill"


def role(path, files, sections="%build\n"):
    return roles({"main.c": "", path: ""} | files, sections).of(path)


@pytest.mark.parametrize(
    ("path", "files"),
    [
        (UNIT, {"Makefile.am": f"{AM}check_PROGRAMS = unit\nunit_SOURCES = {UNIT}\n"}),
        (UNIT, {"Makefile.am": AM, "tests/Makefile.am": "noinst_PROGRAMS = unit\nTESTS = unit\n"}),
        ("ink-test.c", {"Makefile.am": f"{AM}noinst_PROGRAMS = ink-test\nink_test_SOURCES = ink-test.c\n"}),
        ("tests/Makefile.am", {"Makefile.am": AM, "tests/Makefile.am": "check_PROGRAMS = unit\n"}),
        (UNIT, {"Makefile": f"{MAKE}check: unit\nunit: tests/unit.o\n.PHONY: all check\n"}),
        (UNIT, {"Makefile": f"SRC = src\n{MAKE}quill: $(wildcard $(SRC)/*.c)\n"}),
        (UNIT, {"CMakeLists.txt": CMAKE, "tests/CMakeLists.txt": "add_executable(unit unit.c)\n"}),
        (UNIT, {"meson.build": MESON, "tests/meson.build": "test('a', executable('a', 'unit.c'))\n"}),
        (UNIT, {"build.info": "", "tests/build.info": "PROGRAMS{noinst}=unit\nSOURCE[unit]=unit.c\n"}),
        ("tests/util.h", {"Makefile.am": AM, "main.c": '#include "util.h"', "util.h": ""}),
        ("tests/util.h", {"Makefile.am": AM, UNIT: '#include "util.h"'}),
        ("ink/ink_test.go", {}),
        ("ink/ink_test.go", {"Makefile": "all: quill\nquill: $(shell find . -name '*.go')\n"}),
        ("ink/testdata/a.json", {"go.mod": ""}),
        ("tests/a.rs", {"Cargo.toml": ""}),
        ("src/tests.rs", {"Cargo.toml": "", "src/lib.rs": "#[cfg(test)]\nmod tests;\n"}),
        ("core/src/test/java/A.java", {"core/pom.xml": ""}),
        ("tests/test_a.py", PYTHON),
        ("mockserver/app.py", SRC_LAYOUT),
        ("test/a.js", {"package.json": '{"main": "index.js"}'}),
        ("spec/a_spec.rb", {"quill.gemspec": "s.require_paths = ['lib']"}),
        ("t/a.t", {"Makefile.PL": "test => {TESTS => 't/*.t'}"}),
    ],
)
def test_a_test_is_what_the_build_leaves_out(path, files):
    assert role(path, files) == "test"


@pytest.mark.parametrize(
    ("path", "expected"),
    [("quill.8.xml", "documentation"), (".rubocop_todo.yml", "documentation"), ("rules-1.2.xml", "source")],
)
def test_docbook_manuals_and_linters_settings_are_documents(path, expected):
    assert role(path, {"Makefile.am": AM}) == expected


@pytest.mark.parametrize(
    "files",
    [
        {"src/quill/__init__.py": "import mockserver"},
        {"pyproject.toml": 'packages = ["quill", "mockserver"]'},
        {"setup.py": "setup(packages=find_packages())"},
        {"tests/test_a.py": ""},
    ],
)
def test_a_package_beside_src_ships_unless_only_tests_use_it(files):
    assert role("mockserver/app.py", SRC_LAYOUT | files) == "source"


@pytest.mark.parametrize(
    ("path", "files"),
    [
        (UNIT, {}),
        ("docs/tool.py", {}),
        (UNIT, {"tests/Makefile": "all: unit\n"}),
        (UNIT, {"Makefile": "all:\n\t./build.sh\n"}),
        ("self_test.c", {"Makefile.am": AM}),
        ("self_test.c", {"Makefile.am": f"{AM}quill_SOURCES += self_test.c\n"}),
        (
            UNIT,
            {
                "Makefile.am": f"include $(srcdir)/list.inc\n{AM}quill_SOURCES += $(L)\n",
                "list.inc": f"L = {UNIT}",
            },
        ),
        (UNIT, {"Makefile.am": "", "src/Makefile.am": f"{AM}quill_SOURCES += ../{UNIT}\n"}),
        (UNIT, {"Makefile.am": AM, "tests/Makefile.am": "bin_PROGRAMS = unit\n"}),
        (
            UNIT,
            {
                "Makefile.am": f"{AM}quill_LDADD = tests/libfit.la\n",
                "tests/Makefile.am": "noinst_LTLIBRARIES = libfit.la\nlibfit_la_SOURCES = unit.c\n",
            },
        ),
        (UNIT, {"Makefile": f"{MAKE}quill: tests/unit.o\n"}),
        (UNIT, {"Makefile": f"VPATH = tests\n{MAKE}quill: unit.o\n"}),
        (UNIT, {"Makefile": f"S = $(wildcard */*.c)\n{MAKE}quill: $(S:.c=.o)\n"}),
        (UNIT, {"Makefile": f"S := $(shell find . -name '*.c')\n{MAKE}quill: $(S)\n"}),
        (UNIT, {"Makefile": f"D = lib tests\n{MAKE}quill: $(foreach d,$(D),$(wildcard $(d)/*.c))\n"}),
        ("tests/a.dat", {"Makefile": f"{MAKE}install:\n\tcp -r tests $(DESTDIR)/usr/share/quill\n"}),
        (UNIT, {"CMakeLists.txt": "file(GLOB_RECURSE S *.c)\nadd_library(quill ${S})\n"}),
        (UNIT, {"CMakeLists.txt": CMAKE, "tests/CMakeLists.txt": "target_sources(quill PRIVATE unit.c)\n"}),
        (
            UNIT,
            {
                "CMakeLists.txt": f"{CMAKE}target_link_libraries(quill fit)\n",
                "tests/CMakeLists.txt": "add_library(fit unit.c)\n",
            },
        ),
        (
            UNIT,
            {
                "CMakeLists.txt": "function(tool n)\nadd_executable(${n} ${ARGN})\n"
                "install(TARGETS ${n})\nendfunction()",
                "tests/CMakeLists.txt": "tool(fit unit.c)\n",
            },
        ),
        (
            UNIT,
            {
                "meson.build": "all = []\nsubdir('tests')\nlibrary('quill', all)\n",
                "tests/meson.build": "all += files('unit.c')\n",
            },
        ),
        ("tests/b.h", {"Makefile.am": AM, "main.c": '#include "tests/a.h"', "tests/a.h": '#include "b.h"'}),
        ("ink/test/a.go", {"go.mod": ""}),
        ("ink/testdata/a.json", {"go.mod": "", "ink/a.go": "//go:embed testdata/*.json\n"}),
        ("src/test/a.rs", {"Cargo.toml": "", "src/lib.rs": "pub mod test;\n"}),
        ("tests/a.txt", {"Cargo.toml": "", "src/lib.rs": 'include_str!("../tests/a.txt");'}),
        ("src/main/java/test/A.java", {"pom.xml": ""}),
        ("quill/test/client.py", PYTHON),
        ("testing/a.py", {"setup.py": "setup(packages=['quill', 'testing'])"}),
        ("tests/a.py", PYTHON | {"quill/b.py": "from tests import a\n"}),
        ("test/a.js", {"package.json": "{}", "index.js": "require('./test/a')"}),
        ("test/a.js", {"package.json": '{"bin": {"quill": "./test/a.js"}}'}),
        ("test/a.js", {"package.json": "{"}),
        ("lib/quill/test/a.rb", {"quill.gemspec": ""}),
        ("lib/Test/A.pm", {"Makefile.PL": ""}),
        ("help.md", {"Makefile.am": f"{AM}pkgdata_DATA = help.md\n"}),
        ("help.md", {"Makefile": f"{MAKE}main.o: help.h\nhelp.h: help.md\n"}),
        ("help.md", {"main.go": "//go:embed help.md\n"}),
        ("help.md", {"main.c": '#embed "help.md"\n'}),
    ],
)
def test_what_ships_or_may_ship_is_source(path, files):
    assert role(path, files) == "source"


@pytest.mark.parametrize(
    ("path", "files"),
    [
        ("NEWS", {}),
        (".github/workflows/ci.yml", {}),
        ("README.md", {"Makefile.am": f"{AM}doc_DATA = README.md\n"}),
        ("quill.1", {"Makefile": f"{MAKE}install:\n\tinstall quill.1 $(DESTDIR)$(mandir)/man1\n"}),
        ("README.md", {"Cargo.toml": "", "src/lib.rs": '#![doc = include_str!("../README.md")]'}),
        ("docs/conf.py", PYTHON),
    ],
)
def test_a_document_may_be_installed_as_one(path, files):
    assert role(path, files) == "documentation"


@pytest.mark.parametrize(
    ("sections", "expected"),
    [
        ("%build\ngcc -o quill */*.c", "source"),
        ("%build\n%make_build -C tests", "source"),
        (f"%install\ncp -a tests {INTO}", "source"),
        (f"%install\nfor f in tests/*.c; do install -m644 $f {INTO}; done", "source"),
        ("%install\ninstall build/probe %{buildroot}%{_bindir}", "source"),
        ("%files\n%{_datadir}/quill/tests/", "source"),
        ("%check\nmake -C tests\n%files\n%doc tests", "test"),
        ("%build\n%configure --disable-tests\nrm -r tests/old", "test"),
        ("%install\ncp -a tests %{buildroot}%{_docdir}/quill", "test"),
    ],
)
def test_the_spec_can_ship_what_the_build_files_do_not(sections, expected):
    files = {"Makefile.am": f"{AM}noinst_PROGRAMS = probe\nprobe_SOURCES = {UNIT}\n"}
    assert role(UNIT, files, sections) == expected


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("tests/new.c", "test"),
        ("fuzz/new.c", "test"),
        ("regression/new.c", "source"),
        ("new_test.c", "source"),
    ],
)
def test_a_file_that_the_release_lacks_goes_with_its_directory(path, expected):
    files = {"Makefile.am": f"{AM}quill_SOURCES += regression/fit.c\n", "regression/fit.c": "", UNIT: ""}
    assert roles(files).of(path) == expected


def test_build_files_that_refer_to_themselves_end():
    files = {
        "Makefile": f"include a.mk\n{MAKE}A = $(B)\nB = $(A) {UNIT}\ncheck: $(A)\n",
        "a.mk": "include a.mk\n",
    }
    assert role(UNIT, files) == "test"


NPM = {"package.json": "{}"}
GEM = {"quill.gemspec": ""}
PERL = {"Makefile.PL": ""}


@pytest.mark.parametrize(
    ("path", "files"),
    [
        ("test/a.js", NPM | {"index.js": "require('./test/' + name)"}),
        ("test/a.js", NPM | {"index.js": "import(`./${kind}/${name}.js`)"}),
        ("test/a.js", NPM | {"lib/b.js": "require(path.join(__dirname, '..', kind, name))"}),
        ("test/a.js", NPM | {"lib/b.js": "const kind = 'test';\nrequire(\n  place(kind));"}),
        ("test/a.js", NPM | {"lib/b.js": "require(each)", "lib/parts.json": '["../test/a.js"]'}),
        ("test/b.js", NPM | {"index.js": "require('./test/a' + x)", "test/a.js": "require('./b')"}),
        ("tests/a.py", PYTHON | {"quill/b.py": 'importlib.import_module(f"tests.{name}")'}),
        ("tests/a.py", PYTHON | {"quill/b.py": "__import__(PART)", "quill/c.py": "PART = 'tests.a'"}),
        ("spec/a.rb", GEM | {"lib/quill.rb": 'require_relative "../#{kind}/a"'}),
        ("t/a.pl", PERL | {"lib/Quill.pm": 'require "$top/t/$name.pl";'}),
        ("tests/a.rs", {"Cargo.toml": "", "src/lib.rs": 'include!(concat!(top!(), "/tests/", "a.rs"));'}),
        ("tests/a.sh", {"Makefile.am": AM, "quill.sh": ". $top/tests/$name"}),
        ("tests/a.h", {"Makefile.am": AM, "main.c": "#include PART", "b.h": '#define PART "tests/a.h"'}),
        ("tests/a.h", {"Makefile.am": AM, "main.c": "#include QUOTED(tests/PART.h)"}),
        ("tests/a.h", {"Makefile.am": f"{AM}AM_CFLAGS = -DPART='<a.h>'\n", "main.c": "#include PART"}),
    ],
)
def test_a_file_that_shipped_code_may_load_by_a_computed_path_is_source(path, files):
    assert role(path, files) == "source"


@pytest.mark.parametrize(
    ("path", "files"),
    [
        ("test/a.js", NPM | {"index.js": "require('./locale/' + name + '.js')"}),
        ("test/a.js", NPM | {"index.js": "require(plugin)", "lib/b.js": "mode === 'test'"}),
        ("test/a.js", NPM | {"index.js": "require('./lib'); mode === 'test'"}),
        ("test/a.js", NPM | {"test/all.js": "require('./' + name)"}),
        ("test/a.js", NPM | {"node_modules/ink/a.js": "require(place('test'))"}),
        ("tests/a.py", PYTHON | {"setup.py": "exec(about)\nleft_out = ['tests']"}),
        ("tests/a.h", {"Makefile.am": AM, "main.c": '#include PART\n#define SAMPLES "tests/"'}),
    ],
)
def test_a_computed_path_that_leads_elsewhere_leaves_a_test_a_test(path, files):
    assert role(path, files) == "test"
