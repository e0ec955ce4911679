"""Names that C, POSIX, glibc, Linux and the C++ library provide, so that no project has to declare them."""

import re

_NAMES = """
auto break case char const continue default defined do double else enum extern float for goto if inline int
long register restrict return short signed sizeof static struct switch typedef typeof union unsigned void
volatile while asm alignas alignof bool true false NULL nullptr this static_assert assert offsetof errno stdin
stdout stderr environ static_cast dynamic_cast const_cast reinterpret_cast std EOF BUFSIZ FILE DIR NDEBUG NAN
INFINITY HUGE_VAL CHAR_BIT va_list va_start va_arg va_end va_copy jmp_buf sigjmp_buf setjmp longjmp sigsetjmp
siglongjmp fd_set malloc calloc realloc reallocarray free alloca aligned_alloc posix_memalign abort exit _exit
atexit getenv secure_getenv setenv unsetenv putenv clearenv system qsort bsearch abs labs llabs imaxabs div
ldiv rand srand random srandom getrandom getentropy arc4random arc4random_buf arc4random_uniform atoi atol
atoll atof realpath basename dirname memchr memrchr memcmp memcpy memccpy mempcpy memmove memset memmem bzero
bcopy bcmp explicit_bzero stpcpy stpncpy strcat strncat strchr strchrnul strrchr strcmp strncmp strcasecmp
strncasecmp strcasestr strcoll strcpy strncpy strcspn strspn strdup strndup strerror strerror_r strlen strnlen
strpbrk strsep strstr strtok strtok_r strsignal strftime strptime strtod strtof strtold strtol strtoll strtoul
strtoull strtoimax strtoumax mblen mbrlen mbtowc mbrtowc mbstowcs mbsinit wctomb wcrtomb wcstombs wcwidth
wcslen wcsnlen wcschr wcsrchr wcscmp wcsncmp wcscpy wcsncpy wcsdup wmemcpy wmemmove wmemset tolower toupper
towlower towupper setlocale nl_langinfo iconv iconv_open iconv_close gettext ngettext fopen fdopen freopen
fclose fflush fread fwrite fgetc fgets fputc fputs getc getchar putc putchar puts ungetc getline getdelim
fseek fseeko ftell ftello rewind feof ferror clearerr fileno setvbuf perror remove rename renameat tmpfile
popen pclose mkstemp mkostemp mkdtemp open openat creat close read write pread pwrite readv writev lseek dup
dup2 dup3 pipe pipe2 fcntl ioctl flock fsync fdatasync truncate ftruncate stat fstat lstat fstatat statvfs
access faccessat chmod fchmod fchmodat chown fchown lchown fchownat umask link linkat symlink symlinkat
readlink readlinkat unlink unlinkat mkdir mkdirat mkfifo mknod rmdir chdir fchdir chroot getcwd opendir
fdopendir readdir closedir dirfd dirent utimes utimensat futimens fnmatch glob globfree regcomp regexec
regfree regerror isatty ttyname mmap munmap mprotect madvise mlock fork execv execve execvp execl execlp wait
waitpid kill raise signal sigaction sigemptyset sigfillset sigaddset sigdelset sigprocmask alarm sleep usleep
nanosleep getpid getppid setsid prctl sysconf getpagesize getrlimit setrlimit rlimit getgroups setgroups
initgroups passwd group syslog dlopen dlsym dlclose dlerror getopt optarg optind time difftime mktime timegm
gmtime gmtime_r localtime localtime_r clock clock_gettime gettimeofday timeval timespec tm socket socketpair
bind listen accept accept4 connect shutdown send sendto sendmsg recv recvfrom recvmsg getsockopt setsockopt
getsockname getpeername getaddrinfo freeaddrinfo getnameinfo gai_strerror gethostname select poll ppoll pollfd
addrinfo iovec msghdr cmsghdr in_addr in6_addr htons htonl ntohs ntohl inet_ntop inet_pton inet_aton inet_ntoa
inet_addr if_nametoindex fpclassify signbit ffs u_char u_short u_int u_long _WIN32 _WIN64 _MSC_VER _GNU_SOURCE
"""
_PATTERNS = r"""
__\w+ _[A-Z][a-z]\w* _(SC|PC|POSIX)_\w+ v?(f|s|sn|as|d)?printf v?[fs]?scanf pthread_\w+ atomic_\w+
sockaddr(_\w+)? isw?(alnum|alpha|ascii|blank|cntrl|digit|graph|lower|print|punct|space|upper|xdigit)
is(nan|inf|finite|normal)
(fabs|floor|ceil|l{0,2}round|l{0,2}rint|trunc|fmod|fmin|fmax|pow|sqrt|exp|log|log2|log10|ldexp|frexp|modf|copysign|nextafter)[fl]?
(a?(sin|cos|tan)|atan2|hypot)[fl]? [gs]et(e|re|res)?[ug]id get(pw(nam|uid)|gr(nam|gid))(_r)?
(hto[bl]e\d\d|[bl]e\d\dtoh) u?_?int(_least|_fast)?(8|16|32|64|max|ptr)_t
(s?size|ptrdiff|off|off64|time|clock|mode|pid|uid|gid|dev|ino|nlink|socklen|sa_family|in_port)_t
(in_addr|wchar|wint|mbstate|sigset|sig_atomic|rlim|regex|regmatch|nfds|max_align|char16|char32|iconv|locale)_t
(U?(CHAR|SHRT|INT|LONG|LLONG)|SCHAR|S?SIZE|PTRDIFF|WCHAR|U?INT(_LEAST|_FAST)?(8|16|32|64|MAX|PTR))_(MAX|MIN|C|WIDTH)
(PATH|NAME|LINE|IOV|NGROUPS|HOST_NAME|LOGIN_NAME|RAND|MB_CUR|MB_LEN|FILENAME)_MAX
(FLT|DBL|LDBL)_(MAX|MIN|EPSILON|DIG|MANT_DIG|MAX_EXP|MAX_10_EXP) (PRI|SCN)[diouxX](8|16|32|64|MAX|PTR)
EXIT_(SUCCESS|FAILURE) SEEK_(SET|CUR|END) STD(IN|OUT|ERR)_FILENO [RWXF]_OK
E(PERM|NOENT|SRCH|INTR|IO|NXIO|2BIG|BADF|CHILD|AGAIN|WOULDBLOCK|NOMEM|ACCES|FAULT|BUSY)
E(EXIST|XDEV|NODEV|NOTDIR|ISDIR|INVAL|[NM]FILE|NOTTY|FBIG|NOSPC|SPIPE|ROFS|MLINK|PIPE|DOM|RANGE|DEADLK|NAMETOOLONG|NOSYS)
E(NOTEMPTY|LOOP|NODATA|PROTO|BADMSG|OVERFLOW|ILSEQ|MSGSIZE|NOTSUP|OPNOTSUPP|AFNOSUPPORT|ADDRINUSE)
E(CONN(ABORTED|RESET|REFUSED)|NOBUFS|NOTCONN|TIMEDOUT|ALREADY|INPROGRESS|CANCELED)
SIG(HUP|INT|QUIT|ILL|ABRT|BUS|FPE|KILL|USR[12]|SEGV|PIPE|ALRM|TERM|CHLD|CONT)
SIG(STOP|TSTP|WINCH|_(DFL|IGN|ERR|BLOCK|UNBLOCK|SETMASK))
O_(RDONLY|WRONLY|RDWR|ACCMODE|CREAT|EXCL|TRUNC|APPEND|NONBLOCK|NOCTTY|NOFOLLOW|CLOEXEC|DIRECTORY|PATH|SYNC|TMPFILE)
S_I(S(REG|DIR|LNK|CHR|BLK|FIFO|SOCK|[UG]ID|VTX)|F(MT|REG|DIR|LNK|CHR|BLK|IFO|SOCK)|[RWX](USR|GRP|OTH)|RWX[UGO])
AT_(FDCWD|SYMLINK_NOFOLLOW|SYMLINK_FOLLOW|REMOVEDIR|EMPTY_PATH|EACCESS)
F_([GS]ETF[DL]|DUPFD(_CLOEXEC)?|SETLKW?) FD_(CLOEXEC|SETSIZE|SET|CLR|ISSET|ZERO)
[AP]F_(INET6?|UNIX|LOCAL|UNSPEC) SOCK_(STREAM|DGRAM|RAW|CLOEXEC|NONBLOCK) SOL_SOCKET
SO_(REUSEADDR|KEEPALIVE|ERROR|PEERCRED|(RCV|SND)(BUF|TIMEO)) IPPROTO_\w+ INET6?_ADDRSTRLEN INADDR_\w+
IN6_IS_ADDR_\w+ NI_(MAXHOST|MAXSERV|NUMERICHOST|NUMERICSERV) MSG_(PEEK|TRUNC|DONTWAIT|NOSIGNAL) CMSG_\w+
POLL(IN|OUT|ERR|HUP|NVAL|PRI) PROT_(READ|WRITE|EXEC|NONE) MAP_(FAILED|PRIVATE|SHARED|ANON(YMOUS)?) RLIMIT_\w+
CLOCK_(MONOTONIC|REALTIME) W(IFEXITED|EXITSTATUS|IFSIGNALED|TERMSIG|NOHANG) LC_(ALL|CTYPE|NUMERIC) PTHREAD_\w+
LOG_(EMERG|ALERT|CRIT|ERR|WARNING|NOTICE|INFO|DEBUG)
"""
_MEMBERS = r"""
(st|tv|tm|sin|sin6|sun|sa|ss|ai|pw|gr|iov|msg|cmsg|rlim|si)_[a-z_]+ d_(name|type|ino) s6?_addr r?events size
length empty clear resize reserve capacity max_size data c_str at front back c?r?(begin|end)
(push|pop|emplace)(_back|_front)? insert erase r?find count contains substr append assign compare swap reset
release get first second top fill value has_value value_or what lock unlock load store str starts_with
ends_with shrink_to_fit
"""
_STANDARD = frozenset(_NAMES.encode().split())


def is_standard(name: bytes) -> bool:
    return name in _STANDARD or re.fullmatch("|".join(_PATTERNS.split()).encode(), name) is not None


def is_standard_member(name: bytes) -> bool:
    return re.fullmatch("|".join(_MEMBERS.split()).encode(), name) is not None
