Name:           libquill
Version:        2.4.1
Release:        3%{?dist}
Summary:        A font parser
License:        MIT
URL:            https://forge.example.org/libquill
Source0:        libquill-2.4.1.tar.gz

%description
A font parser. Invented for the demo.

%prep
%autosetup -p1

%build

%files

%changelog
