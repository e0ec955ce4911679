Name:           inkwell
Version:        1.8.0
Release:        2.1%{?dist}
Summary:        Unpacks ink cartridges
License:        MIT
URL:            https://forge.example.org/inkwell
Source0:        inkwell-1.8.0.tar.gz
Patch1:         harden-unpack.patch

%description
Unpacks ink cartridges. Invented for the demo.

%prep
%autosetup -p1

%build

%files

%changelog
