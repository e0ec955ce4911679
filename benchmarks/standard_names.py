"""Asks gcc and g++ which standard headers declare which names, and prints the guard's table.

python -m benchmarks.standard_names > cve_agent/remedies/backport/guard/c_standard.txt
"""

import re
import subprocess
from collections import defaultdict

# A name's own header is the first that declares it, so each stands before those that bring it in.
C_HEADERS = """
stddef.h stdint.h limits.h stdarg.h stdbool.h stdalign.h float.h errno.h assert.h inttypes.h endian.h
sys/types.h stdio.h alloca.h time.h sys/select.h sys/time.h string.h strings.h stdlib.h ctype.h math.h
locale.h setjmp.h wchar.h wctype.h unistd.h sys/stat.h fcntl.h signal.h dirent.h sys/uio.h sys/socket.h
netinet/in.h arpa/inet.h netdb.h sys/un.h netinet/tcp.h net/if.h ifaddrs.h poll.h sys/poll.h sys/wait.h
sys/mman.h sys/resource.h sys/file.h sys/ioctl.h sys/statvfs.h sys/random.h sys/utsname.h sys/sysmacros.h
sys/xattr.h sys/prctl.h sys/epoll.h sys/param.h sched.h pthread.h semaphore.h stdatomic.h pwd.h grp.h dlfcn.h
fnmatch.h glob.h regex.h iconv.h langinfo.h libgen.h libintl.h getopt.h syslog.h termios.h utime.h
byteswap.h malloc.h memory.h paths.h sysexits.h err.h sys/errno.h sys/fcntl.h sys/signal.h
"""
# With the names in `std` that each is for. A `<` marks a template, with arguments that complete it.
CPP_HEADERS = {
    "limits": "numeric_limits<int>",
    "type_traits": "is_same<int,int> is_signed<int> is_unsigned<int> is_integral<int> make_unsigned<int>",
    "utility": "move forward swap pair<int,int> make_pair exchange",
    "new": "nothrow bad_alloc",
    "exception": "exception terminate",
    "algorithm": "min max clamp sort stable_sort find find_if fill fill_n copy copy_n copy_if count count_if"
    " any_of all_of none_of equal transform reverse remove_if unique min_element max_element lower_bound"
    " upper_bound for_each",
    "numeric": "accumulate iota gcd",
    "iterator": "distance advance next prev back_inserter",
    "tuple": "tuple<int> tie make_tuple",
    "array": "array<int,1>",
    "vector": "vector<int>",
    "deque": "deque<int>",
    "list": "list<int>",
    "set": "set<int> multiset<int>",
    "map": "map<int,int> multimap<int,int>",
    "unordered_set": "unordered_set<int>",
    "unordered_map": "unordered_map<int,int>",
    "stack": "stack<int>",
    "queue": "queue<int> priority_queue<int>",
    "optional": "optional<int> nullopt",
    "variant": "variant<int>",
    "string_view": "string_view<>",
    "string": "string<> wstring<> to_string stoi stol stoul stoll stoull stod",
    "stdexcept": "runtime_error logic_error out_of_range invalid_argument length_error overflow_error"
    " range_error",
    "atomic": "atomic<int>",
    "memory": "unique_ptr<int> shared_ptr<int> weak_ptr<int> make_unique make_shared dynamic_pointer_cast",
    "functional": "function<void()> bind",
    "bitset": "bitset<1>",
    "mutex": "mutex<> recursive_mutex<> lock_guard<std::mutex> call_once",
    "thread": "thread<>",
    "ostream": "ostream<> endl",
    "istream": "istream<>",
    "iostream": "cout cerr cin",
    "sstream": "stringstream<> ostringstream<> istringstream<>",
    "fstream": "ifstream<> ofstream<>",
    "iomanip": "setw setfill setprecision",
} | dict.fromkeys(("filesystem", "regex", "random", "chrono", "locale", "future", "complex", "ios"), "")
# Only these are certain: each release of libstdc++ brings in fewer of the C library's.
WRAPPERS = "stddef stdint limits stdarg float errno assert inttypes stdio time string stdlib ctype math"
KEYWORDS = """
void char short int long float double signed unsigned const volatile struct union enum typedef extern static
inline sizeof return if else while
"""
RESERVED = re.compile(r"_(?!exit$|Exit$|SC_|PC_|PATH_|POSIX_\w+_MAX$|IO[FLN]BF$)")


def compiled(source: str, *command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run([*command, "-w", "-"], input=source, capture_output=True, text=True, check=False)


def passing(header: str, probes: dict[str, str], *command: str) -> set[str]:
    source = "\n".join([f"#include <{header}>", *probes.values(), ""])
    report = compiled(source, *command, "-fsyntax-only", "-fno-diagnostics-show-caret").stderr
    failed = {int(line) for line in re.findall(r"<stdin>:(\d+):\d+: +(?:error|required from)", report)}
    return {name for line, name in enumerate(probes, 2) if line not in failed}


def c_names(header: str, *flags: str) -> set[str]:
    def macros(source: str) -> set[str]:
        return set(re.findall(r"#define (\w+)", compiled(source, "gcc", "-xc", "-E", "-dM", *flags).stdout))

    include = f"#include <{header}>\n"
    code = compiled(include, "gcc", "-xc", "-E", "-P", *flags).stdout
    plain = {word for word in re.findall(r"\b[A-Za-z_]\w*", code) if not RESERVED.match(word)}
    plain -= set(KEYWORDS.split())
    probes = {name: f"__typeof__({name}) *probe_{name};" for name in sorted(plain)}
    for tag in re.findall(r"\bstruct (\w+)\s*\{", code):
        probes[f"struct.{tag}"] = f"char tag_{tag}[sizeof(struct {tag})];"
    names = passing(header, probes, "gcc", "-xc", *flags) | macros(include) - macros("")
    return {name for name in names if not RESERVED.match(name.removeprefix("struct."))}


def cpp_names(header: str) -> set[str]:
    probes = {}
    for number, spelled in enumerate(" ".join(CPP_HEADERS.values()).split()):
        name, is_type, _ = spelled.partition("<")
        whole = spelled.removesuffix("<>")
        probe = f"char probe[sizeof(std::{whole})];" if is_type else f"using std::{name};"
        probes[f"std::{name}"] = f"namespace n{number} {{ {probe} }}"
    return passing(header, probes, "g++", "-xc++", "-std=gnu++17")


def main() -> None:
    declared = {header: c_names(header) for header in C_HEADERS.split()}
    extensions = {header: c_names(header, "-D_GNU_SOURCE") for header in C_HEADERS.split()}
    usual = set().union(*declared.values())
    providers = defaultdict(list)
    for header in C_HEADERS.split():
        wrapper = [f"c{header[:-2]}"] if header[:-2] in WRAPPERS.split() else []
        for name in declared[header] | (extensions[header] - usual):
            providers[name] += [header, *wrapper]
    for name in providers.keys() - usual:
        providers[name].append("_GNU_SOURCE")
    for header, own in CPP_HEADERS.items():
        homed = {f"std::{spelled.partition('<')[0]}" for spelled in own.split()}
        for name in cpp_names(header):
            providers[name].insert(0 if name in homed else len(providers[name]), header)
    groups = defaultdict(list)
    for name in sorted(providers):
        groups[" ".join(providers[name])].append(name)
    print("# Made by benchmarks/standard_names.py. The headers that declare them, their own first = names")
    for headers in sorted(groups):
        print(headers, "=", *groups[headers])


if __name__ == "__main__":
    main()
