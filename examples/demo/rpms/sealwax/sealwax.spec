Name:           sealwax
Version:        2.2.0
Release:        4.1%{?dist}
Summary:        Reads seals and stamps
License:        MIT
URL:            https://forge.example.org/sealwax
Source0:        %{url}/releases/sealwax-%{version}.tar.gz
# The distribution keeps its keys in /etc.
Patch1:         key-folder.patch
# From upstream's main branch.
Patch2:         CVE-2099-10006.patch

%description
Reads seals and stamps. Invented for the demo.

%prep
%autosetup -p1

%build

%files

%changelog
