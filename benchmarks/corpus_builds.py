"""How to configure and compile each C or C++ package of the backport corpus, on Debian 12.

apt-get install rpm ccache g++ make cmake autoconf automake libtool pkg-config bison flex gettext intltool \
    python3-pytest python3-markupsafe lib{acl1,audit,bearssl,brotli,bz2,cap,cmocka,cppunit,cunit1}-dev \
    lib{daemon,dbus-1,edit,expat1,fido2,gcrypt20,glib2.0,gmp,gnutls28,idn2,jpeg,krb5,lcms2,ldap,ltdl}-dev \
    lib{lz4,lzma,mbedtls,ncurses,nghttp2,nss3,onig,p11-kit,pam0g,pcsclite,png,psl,readline,rtmp}-dev \
    lib{selinux1,ssh,ssh2-1,ssl,systemd,tasn1-6,tiff,unistring,wolfssl,wrap0,xml2,zstd}-dev
"""

import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path

CONFIGURE = "sh ../source/configure --disable-dependency-tracking CFLAGS=-O0 CXXFLAGS=-O0"
AUTORECONF = "autoreconf -fi ../source"


@dataclass(frozen=True)
class Build:
    configure: str
    """Shell, run in an empty folder beside `source`. It must leave every generated header."""
    includes: str
    """Folders, looked up in the configured tree and then in the tree under test."""
    flags: str = ""
    backends: dict[str, str] = field(default_factory=dict)
    """More flags for backends that exclude each other. The first pattern found in the path counts."""

    def flags_for(self, path: str, configured: Path) -> list[str]:
        """For a compiler that runs at the top of the tree under test."""
        folders = [*self.includes.split(), str(Path(path).parent)]
        backend = next((flags for pattern, flags in self.backends.items() if re.search(pattern, path)), "")
        return [
            "-DHAVE_CONFIG_H",
            *(f"-I{root / folder}" for folder in folders for root in (configured, Path())),
            *shlex.split(f"{self.flags} {backend}"),
        ]


def strings(names: str) -> str:
    """Defines the installation paths that a makefile would pass."""
    return " ".join(f"""-D{name}='"/nonexistent"'""" for name in names.split())


def system(*folders: str) -> str:
    multiarch = (path for folder in folders for path in Path("/usr/lib").glob(f"*/{folder}/include"))
    return " ".join(f"-isystem {path}" for path in (*(f"/usr/include/{f}" for f in folders), *multiarch))


BUILDS = {
    "avahi": Build(
        f"{CONFIGURE} --with-distro=none --with-systemdsystemunitdir=no --disable-{{qt3,qt4,qt5,gtk,gtk3}} "
        "--disable-{gdbm,python,mono,libevent,manpages,gobject,glib}",
        ".",
        f"{system('dbus-1.0')} -DDBUS_API_SUBJECT_TO_CHANGE -D'DEBUG_TRAP=abort()' "
        "-DDBUS_VERSION_MAJOR=1 -DDBUS_VERSION_MINOR=14 "
        + strings("AVAHI_DBUS_INTROSPECTION_DIR DBUS_SYSTEM_BUS_DEFAULT_ADDRESS"),
    ),
    "curl": Build(
        f"{CONFIGURE} --with-{{ssl,gnutls,nss,nss-deprecated,gssapi,nghttp2,librtmp}} "
        "--with-default-ssl-backend=openssl --without-libssh2 --enable-{hsts,mqtt,websockets} "
        "--disable-manual",
        "include lib src tests/libtest",
        f"-DBUILDING_LIBCURL -DCURL_STATICLIB {system('nss', 'nspr')}",
        {
            r"^tests/": "-DUNITTESTS -DDEBUGBUILD",
            r"/libssh\.c": "-DUSE_LIBSSH -DHAVE_LIBSSH_LIBSSH_H",
            r"/hostip\.c": "-DCURLRES_SYNCH",
            r"/bearssl\.c": "-DUSE_BEARSSL",
            r"/mbedtls\.c": "-DUSE_MBEDTLS",
            r"/wolfssl\.c": "-DUSE_WOLFSSL",
            r"": "-DUSE_LIBSSH2 -DHAVE_LIBSSH2_H",
        },
    ),
    "expat": Build("cmake ../source/expat -DEXPAT_BUILD_DOCS=OFF", ". expat/lib", "-DHAVE_EXPAT_CONFIG_H"),
    "gnutls28": Build(
        f"{CONFIGURE} --disable-{{doc,guile,cxx,libdane,nls,hardware-acceleration}} "
        "--without-tpm --without-tpm2 "
        "&& for d in gl src/gl; do make -C $d --eval 'headers: ; $(MAKE) $(BUILT_SOURCES)' headers; done",
        ". gl lib lib/includes lib/x509 lib/nettle/int tests",
        f"-DGNUTLS_BUILDING_LIB=1 {system('p11-kit-1')}",
    ),
    "jq": Build(
        f"{AUTORECONF} && {CONFIGURE} --disable-{{docs,maintainer-mode,valgrind}} && mkdir -p src "
        "&& make src/builtin.inc src/version.h && sed -n 's/^DEFS = //p' Makefile | xargs printf '%s\\n' "
        "| sed 's/^-D/#define /; s/=/ /' > defines.h",
        ". src",
        "-include defines.h",
    ),
    "less": Build(CONFIGURE, ".", strings("BINDIR SYSDIR")),
    "libarchive": Build(
        f"{CONFIGURE} && mkdir -p libarchive/test && touch libarchive/test/list.h", ". libarchive test_utils"
    ),
    "libde265": Build(f"{AUTORECONF} && {CONFIGURE} --disable-{{sherlock265,dec265}}", ". libde265"),
    "libraw": Build("true", ".", "-DUSE_JPEG -DUSE_ZLIB -DUSE_LCMS2"),
    "libxml2": Build(f"{AUTORECONF} && {CONFIGURE} --without-python --with-history", ". include"),
    "libxslt": Build(f"{AUTORECONF} && {CONFIGURE} --without-python", ". libxslt", system("libxml2")),
    "nghttp2": Build("cmake ../source -DENABLE_LIB_ONLY=ON", ". lib lib/includes", "-DBUILDING_NGHTTP2"),
    "openjpeg2": Build("cmake ../source", "src/lib/openjp2 src/bin/common"),
    "opensc": Build(
        f"{AUTORECONF} && {CONFIGURE} --disable-{{man,notify,strict}}",
        ". src",
        f"{system('PCSC')} {strings('OPENSC_CONF_PATH SC_PKCS15_PROFILE_DIRECTORY')}",
    ),
    "openssh": Build(
        f"{AUTORECONF} && {CONFIGURE} --with-{{pam,kerberos5,selinux,libedit,security-key-builtin}}",
        ".",
        "-D_XOPEN_SOURCE=600 -D_DEFAULT_SOURCE -D_GNU_SOURCE",
    ),
    "squid": Build(
        f"{CONFIGURE} --with-openssl --enable-esi "
        "--disable-{auth,external-acl-helpers,strict-error-checking}",
        ". include lib src",
        f"{system('libxml2')} "
        + strings("DEFAULT_CONFIG_FILE DEFAULT_SQUID_DATA_DIR DEFAULT_SQUID_CONFIG_DIR"),
    ),
    "sudo": Build(
        f"{CONFIGURE} --with-pam",
        ". include",
        strings("_PATH_SUDOERS LIBDIR LOCALEDIR") + " -DSUDOERS_UID=0 -DSUDOERS_GID=0 -DSUDOERS_MODE=0440",
    ),
}
