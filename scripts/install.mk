# make install    copies the program, its manual and the examples below DESTDIR and PREFIX
# make uninstall  removes them
# make deb        builds a Debian package in build/

PREFIX ?= /usr/local
ROOT = $(DESTDIR)$(PREFIX)

.PHONY: install uninstall deb

# The examples lie outside share/doc, which some systems leave out of packages.
install: $(BUILD)/siftfs
	install -D $< '$(ROOT)/bin/siftfs'
	install -D -m 644 docs/siftfs.1 '$(ROOT)/share/man/man1/siftfs.1'
	install -D -m 644 scripts/completion.bash '$(ROOT)/share/bash-completion/completions/siftfs'
	rm -rf '$(ROOT)/share/siftfs' '$(ROOT)/share/doc/siftfs'
	install -D -m 644 -t '$(ROOT)/share/doc/siftfs' README.md CHANGELOG.md LICENSE
	install -D -m 644 -t '$(ROOT)/share/doc/siftfs/docs' docs/*.md docs/*.svg
	install -d '$(ROOT)/share/siftfs'
	cp -R docs/examples '$(ROOT)/share/siftfs'
	chmod -R u=rwX,go=rX '$(ROOT)/share/siftfs'
	ln -s ../../../siftfs/examples '$(ROOT)/share/doc/siftfs/docs/examples'

uninstall:
	rm -f '$(ROOT)/bin/siftfs' '$(ROOT)/share/man/man1/siftfs.1' \
	    '$(ROOT)/share/bash-completion/completions/siftfs'
	rm -rf '$(ROOT)/share/siftfs' '$(ROOT)/share/doc/siftfs'

deb:
	@scripts/dependencies build
	rm -rf $(BUILD)/deb
	@$(MAKE) -s $(BUILD)/without-stubs install DESTDIR=$(BUILD)/deb/debian/siftfs PREFIX=/usr
	@scripts/deb $(BUILD)/deb $(BUILD)
