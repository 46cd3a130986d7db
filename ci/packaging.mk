# Installing and packaging. A package works with the one fio version that it was built for.

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
SHARE := $(DESTDIR)$(PREFIX)/share
PACKAGE := fio-ai-$(VERSION)
DEB_ROOT := $(BUILD)/deb/debian/fio-ai
FIO_MINOR = $(shell sed -n 's/^.define BUILT_FOR_FIO_MINOR //p' $(BUILD)/fio/config-host.h)

.PHONY: install dist deb demo

install: all
	install -Dm755 -t '$(DESTDIR)$(PREFIX)/bin' $(TOOL)
	install -Dm644 -t '$(DESTDIR)$(LIBDIR)' $(ENGINE_LIBRARIES)
	$(if $(MPI_PLUGIN),install -Dm644 -t '$(DESTDIR)$(LIBDIR)/fio-ai' $(MPI_PLUGIN))
	install -Dm644 -t '$(SHARE)/man/man1' tools/fio-ai.1
	install -Dm644 tools/fio-ai.bash '$(SHARE)/bash-completion/completions/fio-ai'
	install -Dm644 -t '$(SHARE)/doc/fio-ai' README.md CHANGELOG.md LICENSE
	install -Dm644 -t '$(SHARE)/doc/fio-ai/docs' docs/*
	@for file in $(SHIPPED); do install -Dm644 $$file '$(SHARE)/fio-ai/'$$file || exit; done
	@if [ -z '$(DESTDIR)' ]; then PATH=$$PATH:/sbin; [ "$$(id -u)" != 0 ] || ldconfig; \
		ldconfig -p | grep -qF '$(LIBDIR)/libfio-ai-epoch.so' || \
		echo 'fio-ai is ready. Plain fio needs: export LD_LIBRARY_PATH=$(LIBDIR)'; fi

dist:
	@mkdir -p $(BUILD)
	git archive --prefix=$(PACKAGE)/ -o $(BUILD)/$(PACKAGE).tar.gz HEAD

deb: all
	@rm -rf $(BUILD)/deb
	@$(MAKE) --no-print-directory -s install DESTDIR=$(DEB_ROOT) PREFIX=/usr LIBDIR=/usr/lib
	@ci/make-deb $(BUILD)/deb $(VERSION) $(FIO_MINOR) $(BUILD)

# A target missed on a laptop's disk (status 1) is a result, not a broken demo.
demo: all
	@data=$$(mktemp -d $(BUILD)/demo-XXXX); $(TOOL) run ci/demo.fio --dir $$data; status=$$?; \
		$(TOOL) clean --dir $$data >/dev/null && rmdir $$data; [ $$status -le 1 ]
