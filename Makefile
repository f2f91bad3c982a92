# `make help` lists the targets. Each sets up what it needs inside this folder.
PYTHON ?= python3
DATA ?=
NAME ?= tm_core
TRAIN ?=
VERILOG ?=
SOC ?=
KIND ?= frozen
BOARD ?= icebreaker
FASHION ?= /usr/share/datasets/fashion-mnist
MLBENCH ?= /usr/lib/R/site-library/mlbench/data

BIN := $(CURDIR)/.venv/bin
TMHW := .venv/bin/tmhw
export PATH := $(BIN):$(PATH):$(CURDIR)/.tools/bin
# Recipes read these from the environment, so that the shell takes a file's name as text.
export TMHW_DATA := $(value DATA)
export TMHW_NAME := $(value NAME)
unexport DATA NAME
KERNELS := setup.py pyproject.toml $(wildcard tmhw/engine/*.pyx tmhw/engine/*.pxi tmhw/engine/*.h)
PEER := PYTHONPATH=. .peers/bin/python
NEEDS_DATA = @test -d "$$TMHW_DATA" || { echo "make $@ needs DATA=folder; see docs/benchmarks.md"; exit 2; }

.PHONY: help verilog sim test test-quick test-long test-floors test-newest mutation lint mnist watch digits bearings bitstream soc bench bench-mnist bench-conv bench-hardware bench-bandits bench-tables bench-novelty bench-sound bench-c bench-reading bench-regression clean
help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/\1|\2/p' Makefile | awk -F'|' '{printf "%-16s%s\n", $$1, $$2}'

verilog: .venv/.hw ## Train on Iris, or on DATA=my.csv, and write rtl/NAME/. TRAIN= and VERILOG= add flags
	$(TMHW) train "$${TMHW_DATA:-tmhw/data/iris.csv}" --holdout 0.2 -o build/model.npz $(TRAIN)
	$(TMHW) verilog build/model.npz -o "rtl/$$TMHW_NAME" --name "$$TMHW_NAME" $(VERILOG)

sim: .venv/.sim .tools/.ready ## Verify rtl/NAME/ against the engine
	@test -f "rtl/$$TMHW_NAME/core.json" || $(MAKE) verilog
	$(TMHW) verify "rtl/$$TMHW_NAME"

test: .venv/.dev .tools/.ready .peers/.ready ## Run the tests
	.venv/bin/pytest -n auto --dist worksteal --durations 20

test-quick: .venv/.dev ## Run the tests that need no simulator, compiler or synthesis tool
	.venv/bin/pytest -n auto --dist worksteal -m 'not long and not tool'

test-long: .venv/.dev .tools/.ready .riscv/.ready ## Run the tests that take minutes each
	.venv/bin/pytest -n auto --dist worksteal -m long

test-floors: .venv/.dev .tools/.ready .peers/.ready ## Build and test with the oldest versions that pyproject.toml allows
	bash .ci/versions floors

test-newest: .venv/.dev .tools/.ready .peers/.ready ## Build and test on the newest Python that the dependencies support
	bash .ci/versions newest

mutation: .venv/.dev .tools/.ready build/yosys/bin/yosys-abc ## Plant 350 faults in emitted Verilog, and count what verify catches. SEED= picks others
	PATH="$$PATH:$(CURDIR)/build/yosys/bin" .venv/bin/python tests/mutation.py --seed $(or $(SEED),0)

# YoWASP's Yosys comes without ABC as a program of its own.
build/yosys/bin/yosys-abc:
	micromamba create --quiet --yes --prefix "$(CURDIR)/build/yosys" --override-channels --channel conda-forge yosys

lint: .venv/.dev ## Run ruff, cython-lint and mypy
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/cython-lint tmhw/engine/*.pyx tmhw/engine/*.pxi
	.venv/bin/mypy

mnist: .venv/.hw ## From the IDX files in DATA=folder to a core for MNIST. KIND= is frozen, fuzzy, conv, compact or camera
	$(NEEDS_DATA)
	$(or $(mnist_$(KIND)),$(error KIND is frozen, fuzzy, conv, compact or camera))

# A core of fixed logic in rtl/mnist/. LUTS= sets its budget, and PART= the FPGA whose LUTs those are.
define mnist_frozen
$(TMHW) train "$$TMHW_DATA" --clauses 200 --T 500 --s 10 --weighted --max-literals 6 --epochs 10 -o build/mnist.npz
$(TMHW) shrink build/mnist.npz "$$TMHW_DATA" --luts $(or $(LUTS),1300) --shifts 1 $(if $(PART),--part $(PART)) -o build/mnist-small.npz
$(TMHW) verilog build/mnist-small.npz -o rtl/mnist --name mnist --core frozen $(if $(PART),--part $(PART))
endef

# A learner for an ECP5-85F. A flag in TRAIN= or VERILOG= replaces the one here.
define mnist_fuzzy
$(TMHW) train "$$TMHW_DATA" --clauses 16 --T 15 --s 256 --tolerance 50 --max-literals 150 --state-bits 6 --epochs 150 -o build/mnist_fuzzy.npz $(TRAIN)
$(TMHW) verilog build/mnist_fuzzy.npz -o rtl/mnist_fuzzy --name mnist_fuzzy --part ecp5-85f --lanes 63 --clauses-per-cycle 4 $(VERILOG)
endef

# A convolutional learner for an ECP5-25F.
define mnist_conv
$(TMHW) train "$$TMHW_DATA" --coalesced --window 10x10 --clauses 144 --T 1080 --s 2 --max-literals 24 --weight-bits 8 --epochs 50 -o build/mnist_conv.npz $(TRAIN)
$(TMHW) verilog build/mnist_conv.npz -o rtl/mnist_conv --name mnist_conv --part ecp5-25f --lanes 23 --places-per-cycle 57 $(VERILOG)
endef

# A convolutional learner in the SPRAM of an iCE40 UP5K.
define mnist_compact
$(TMHW) train "$$TMHW_DATA" --coalesced --window 10x10 --clauses 448 --T 2000 --s 2.5 --max-literals 16 --weight-bits 7 --epochs 40 -o build/mnist_compact.npz $(TRAIN)
$(TMHW) verilog build/mnist_compact.npz -o rtl/mnist_compact --name mnist_compact --core compact --part ice40-up5k --clock-mhz 24 $(VERILOG)
endef

watch: .venv/.example .tools/.ready ## Train on seven people's smartwatches, and let the simulated core adapt to three more
	.venv/bin/python benchmarks/watch_data.py build/watch
	$(TMHW) train build/watch/known.csv --test build/watch/new.csv --segment 128 --hop 64 --group subject --group recording \
		--coalesced --window 4 --dilation 8 --no-positions --bits 8 --clauses 256 --T 400 --s 3 --max-literals 16 \
		--weight-bits 6 -o build/watch.npz $(TRAIN)
	$(TMHW) verilog build/watch.npz -o rtl/watch --name watch --raw s16 $(VERILOG)
	.venv/bin/python benchmarks/watch.py rtl/watch build/watch/new.csv

# A core of fixed logic that takes a pixel a clock. LUTS= sets its budget of six-input LUTs.
define mnist_camera
$(TMHW) train "$$TMHW_DATA" --coalesced --window 10x10 --clauses 1000 --T 2500 --s 2.5 --max-literals 16 --weight-bits 8 --epochs 15 -o build/mnist_camera.npz $(TRAIN)
$(TMHW) shrink build/mnist_camera.npz "$$TMHW_DATA" --luts $(or $(LUTS),4000) -o build/mnist_camera-small.npz
$(TMHW) verilog build/mnist_camera-small.npz -o rtl/mnist_camera --name mnist_camera --core frozen --part ecp5-25f $(VERILOG)
endef

digits: .venv/.dev .tools/.ready ## From DATA=folder/spoken_digits to a simulated iCEBreaker that hears words and is taught
	$(NEEDS_DATA)
	.venv/bin/python benchmarks/hearing_board.py digits "$$TMHW_DATA" build/digits

bearings: .venv/.dev .tools/.ready ## From DATA=folder/bearings to a simulated iCEBreaker that hears a damaged bearing
	$(NEEDS_DATA)
	.venv/bin/python benchmarks/hearing_board.py bearings "$$TMHW_DATA" build/bearings

bitstream: .venv/.synth ## Train on Iris or DATA=my.csv, and build build/BOARD/ for BOARD=icebreaker or another
	$(TMHW) train "$${TMHW_DATA:-tmhw/data/iris.csv}" --holdout 0.2 -o build/board.npz $(TRAIN)
	$(TMHW) bitstream build/board.npz -o build/$(BOARD) --board $(BOARD)

soc: .venv/.soc .tools/.ready .riscv/.ready ## Simulate a VexRiscv SoC with a learner, for Iris or DATA=my.csv. SOC=--route routes it
	.venv/bin/python rtl/soc/build.py "$${TMHW_DATA:-tmhw/data/iris.csv}" build/soc --clang "$(CURDIR)/.riscv/bin/clang" $(SOC)

bench: .venv/.hw .peers/.ready ## Time the engine beside its peers; needs Fashion-MNIST in FASHION=folder
	.venv/bin/python benchmarks/speed.py --fashion "$(FASHION)" --peers .peers/bin/python

bench-mnist: .venv/.hw ## Time fuzzy and strict clauses to 98% on MNIST; needs DATA=folder
	$(NEEDS_DATA)
	.venv/bin/python benchmarks/mnist_time.py "$$TMHW_DATA"

bench-conv: .venv/.hw .peers/.ready ## Time convolution beside tmu, and train a large machine; needs DATA= and FASHION=
	$(NEEDS_DATA)
	.venv/bin/python benchmarks/convolution.py speed "$$TMHW_DATA"
	.venv/bin/python benchmarks/convolution.py large "$$TMHW_DATA"
	.venv/bin/python benchmarks/convolution.py large "$(FASHION)"

bench-hardware: .venv/.dev .tools/.ready ## Verify, synthesize and route the reference cores; needs DATA= and MLBENCH=
	$(NEEDS_DATA)
	.venv/bin/python benchmarks/hardware.py "$$TMHW_DATA"
	.venv/bin/python benchmarks/block_ram.py
	.venv/bin/python benchmarks/lut_budget.py "$$TMHW_DATA" "$(MLBENCH)"
	.venv/bin/python benchmarks/small_parts.py "$$TMHW_DATA" "$(MLBENCH)"

bench-bandits: .venv/.dev .peers/.ready ## The paper's comparison, the tuned baselines, clicks, drift and speed; needs DATA=folder
	$(NEEDS_DATA)
	.venv/bin/python benchmarks/bandits_paper.py "$$TMHW_DATA" -o results/bandits
	for part in regret clicks drift speed; do $(PEER) benchmarks/bandits_peers.py $$part "$$TMHW_DATA" || exit; done

bench-tables: .venv/.dev ## TsetlinClassifierCV beside forests and boosting; needs DATA=folder and MLBENCH=folder
	$(NEEDS_DATA)
	.venv/bin/python benchmarks/tables.py "$$TMHW_DATA" "$(MLBENCH)"
	.venv/bin/python benchmarks/tables.py "$$TMHW_DATA" "$(MLBENCH)" --tables covertype_sample --balanced

bench-regression: .venv/.dev .peers/.ready ## TsetlinRegressor beside pyTsetlinMachine and a forest; needs DATA= and MLBENCH=
	$(NEEDS_DATA)
	.venv/bin/python benchmarks/regression.py "$$TMHW_DATA" "$(MLBENCH)" --peers .peers/bin/python
	.venv/bin/python benchmarks/regression_defaults.py "$$TMHW_DATA" "$(MLBENCH)"

bench-novelty: .venv/.bench ## The novelty detector beside an isolation forest and two others; needs DATA=folder
	$(NEEDS_DATA)
	.venv/bin/python benchmarks/novelty.py "$$TMHW_DATA"

bench-sound: .venv/.dev ## Spoken digits as clips and as a stream, and a bearing monitor; needs DATA=folder
	$(NEEDS_DATA)
	.venv/bin/python benchmarks/hearing.py "$$TMHW_DATA"

bench-c: .venv/.bench .riscv/.ready ## C models that only predict, beside emlearn's forests; needs DATA=, MLBENCH= and valgrind
	$(NEEDS_DATA)
	.venv/bin/python benchmarks/microcontroller.py "$$TMHW_DATA" "$(MLBENCH)" --clang "$(CURDIR)/.riscv/bin/clang"

bench-reading: .venv/.dev ## Time the reading of a large table beside pandas, and the encoding of text beside scikit-learn
	.venv/bin/python benchmarks/reading.py
	.venv/bin/python benchmarks/startup.py

clean: ## Remove the environments and build products, but no bundle
	rm -rf .venv .tools .riscv .peers build sim/build tmhw/engine/*.c tmhw/engine/*.so

.venv/bin/pip:
	$(PYTHON) -m venv .venv

# Each install compiles the kernels, so `dev` also stands for the extras that it contains.
.venv/.hw .venv/.sim .venv/.synth .venv/.example .venv/.soc .venv/.bench .venv/.dev: .venv/.%: $(KERNELS) | .venv/bin/pip
	.venv/bin/pip install --quiet --editable ".[$*]"
	touch $@ $(if $(filter dev,$*),.venv/.hw .venv/.sim .venv/.synth .venv/.soc)

.tools/.ready: .ci/simulators
	bash .ci/simulators .tools
	touch $@

.riscv/.ready: .ci/riscv
	bash .ci/riscv .riscv
	touch $@

# The peers need NumPy 1, so they have an environment of their own, which finds tmhw in this folder.
.peers/.ready: benchmarks/peers.txt
	$(PYTHON) -m venv .peers
	.peers/bin/pip install --quiet --requirement $<
	touch $@
