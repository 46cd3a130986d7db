# rpmbuild -tb fio-ai-VERSION.tar.gz, from `make dist`. Offline: --define 'fio_src FOLDER'.
%global fio_version %(fio --version | sed 's/^fio-//')
# The MPI plugin is built if pkg-config finds MPI, and only runs under mpirun need that.
%global __requires_exclude ^libmpi

Name:           fio-ai
Version:        0.1.0
Release:        1.fio%{fio_version}%{?dist}
Summary:        AI storage workloads for fio
License:        GPL-2.0-only
Source0:        %{name}-%{version}.tar.gz
BuildRequires:  gcc make pkgconf-pkg-config fio curl
BuildRequires:  liburing-devel isa-l-devel jansson-devel inih-devel zlib-devel
BuildRequires:  libpmem2-devel libcurl-devel expat-devel
Requires:       fio = %{fio_version}

%description
External ioengines and job files that reproduce training, checkpoint,
inference and retrieval I/O, and a command that runs and judges them.

%prep
%setup -q

%build
make %{?fio_src:FIO_SRC=%{fio_src}}

%install
make install %{?fio_src:FIO_SRC=%{fio_src}} DESTDIR=%{buildroot} PREFIX=%{_prefix} LIBDIR=%{_libdir}
mkdir -p %{buildroot}%{_libdir}/fio-ai

%files
%{_bindir}/fio-ai
%{_libdir}/libfio-ai-*.so
%{_libdir}/fio-ai
%{_mandir}/man1/fio-ai*
%{_datadir}/bash-completion/completions/fio-ai
%{_datadir}/doc/fio-ai
%{_datadir}/fio-ai
