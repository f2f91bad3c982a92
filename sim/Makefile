# One block's or core's cocotb bench:  make BLOCK=sampler SIM=verilator WAVES=1
# Each bench_BLOCK.py here is a BLOCK. Run it with the project's .venv/bin and a simulator on PATH.
BLOCK ?= learner
SIM ?= icarus
BUILD ?= $(CURDIR)/build
SIM_BUILD = $(BUILD)/$(BLOCK)-$(SIM)

TOPLEVEL_LANG = verilog
VERILOG_SOURCES = $(SIM_BUILD)/dut.v
COCOTB_TOPLEVEL = dut
COCOTB_TEST_MODULES = bench_$(BLOCK)
COCOTB_RESULTS_FILE = $(SIM_BUILD)/results.xml
export BUNDLE = $(SIM_BUILD)
# Otherwise cocotb recompiles every library that a bench imports, which takes longer than the bench.
export COCOTB_REWRITE_ASSERTION_FILES ?= bench_*.py

include $(shell cocotb-config --makefiles)/Makefile.sim

$(VERILOG_SOURCES): subjects.py $(wildcard ../tmhw/hw/*/*)
	python subjects.py $(BLOCK) $(SIM_BUILD)
