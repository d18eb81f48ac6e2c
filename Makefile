# A thin front for packaging/setup.sh, which installs what is missing, and the CMake presets.

PREFIX ?= $(HOME)/.local
FILE ?= samples/recorded/pad_sum_on_h100.json
export PREFIX FILE

JOBS ?= $(shell nproc)
BUILD := build/default

.PHONY: build run test quick sanitize install deb tarball wheel lint clean configure
.NOTPARALLEL:

configure:
	@packaging/setup.sh
	@cmake --preset default --log-level=WARNING >/dev/null

build: configure
	cmake --build --preset default --parallel $(JOBS) --target programs

run: build
ifeq ($(DISPLAY)$(WAYLAND_DISPLAY),)
	$(BUILD)/bin/fuselens inspect "$$FILE"
else
	$(BUILD)/bin/fuselens "$$FILE"
endif

test: configure
	@packaging/setup.sh test
	cmake --build --preset default --parallel $(JOBS)
	ctest --preset default --parallel $(JOBS)

quick: configure
	cmake --build --preset default --parallel $(JOBS)
	ctest --preset quick --parallel $(JOBS) --progress

sanitize:
	@packaging/setup.sh test
	@cmake --preset sanitize --log-level=WARNING >/dev/null
	cmake --build --preset sanitize --parallel $(JOBS)
	ctest --preset sanitize --parallel $(JOBS)

install: build
	cmake --install $(BUILD) --prefix "$$PREFIX" >/dev/null
	@echo "Installed $$PREFIX/bin/fuselens"

deb: build
	@packaging/setup.sh package
	cpack --config $(BUILD)/CPackConfig.cmake -G DEB

tarball: configure
	cmake --build --preset default --parallel $(JOBS) --target headless
	cpack --config $(BUILD)/CPackConfig.cmake -G TGZ

wheel:
	@packaging/setup.sh package
	CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) .deps/wheel/bin/pip wheel --no-build-isolation --no-deps -w build/packages .

lint: configure
	@packaging/setup.sh lint
	.ci/lint.py

clean:
	rm -rf build

.DEFAULT_GOAL := build
