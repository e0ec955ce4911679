Name:           stylus
Version:        3.1.0
Release:        2%{?dist}
Summary:        Draws glyphs
License:        MIT
URL:            https://forge.example.org/stylus
Source0:        stylus-3.1.0.tar.gz
Source1:        stylus-3.1.0-vendor.tar.gz
Patch1:         CVE-2099-20002.patch
BuildRequires:  golang

%description
Draws glyphs with four vendored Go modules. Invented for the demo.

%prep
%autosetup -p1 -a1

%build
go build -mod=vendor

%files

%changelog
