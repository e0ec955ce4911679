Name:           libquill
Version:        2.4.1
Release:        3.1%{?dist}
Summary:        A font parser
License:        MIT
URL:            https://forge.example.org/libquill
Source0:        libquill-2.4.1.tar.gz
Patch1:         00001-cve-2099-10001-heap-overflow.patch

%description
A font parser. Invented for the demo.

%prep
%autosetup -p1

%build

%files

%changelog
