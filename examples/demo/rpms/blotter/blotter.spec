Name:           blotter
Version:        0.9.3
Release:        5%{?dist}
Summary:        Lays out text pages
License:        MIT
URL:            https://forge.example.org/blotter
Source0:        blotter-0.9.3.tar.gz

%description
Lays out text pages. Invented for the demo.

%prep
%setup -q

%build

%files

%changelog
