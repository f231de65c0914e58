PYTHON ?= python3
VENV := .venv$(if $(ROS_DISTRO),-$(ROS_DISTRO))
BIN := $(VENV)/bin
# Where a ROS distribution is sourced it is used; its wheels must never be installed over it.
ROS_EXTRA := $(if $(ROS_DISTRO),,ros,)
# Passed through the environment, so that no file name is read as shell or make syntax.
export DEMO_SOURCE := $(value SOURCE)
export DEMO_TOPIC := $(value TOPIC)
export DEMO_OUT := $(value OUT)
unexport SOURCE TOPIC OUT

.PHONY: demo test test-ros gpu-check

demo: $(VENV)/demo.done
	@$(BIN)/python -m seg_ros.demo --source="$$DEMO_SOURCE" --topic="$$DEMO_TOPIC" --out="$$DEMO_OUT"

test: $(VENV)/test.done
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist loadgroup

# The nodes' tests alone, which need no torch. With SEG_REQUIRE_ROS=1, one that lacks a part of ROS fails.
test-ros: $(VENV)/test-ros.done
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest tests/ros

# Uses the Python that you give it and installs nothing, so it needs no ROS, network, OpenVINO or TensorRT.
gpu-check:
	$(PYTHON) -m seg_core doctor
	SEG_REQUIRE_GPU=1 $(PYTHON) -m pytest tests/gpu
	$(PYTHON) -m benchmarks.networks

$(BIN)/python:
	$(PYTHON) -m venv $(if $(ROS_DISTRO),--system-site-packages) $(VENV)

$(VENV)/demo.done: setup.py | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e ".$(if $(ROS_EXTRA),[ros])"
	touch $@

$(VENV)/test.done: setup.py | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e ".[$(ROS_EXTRA)train,report,cluster,dev]"
	touch $@

$(VENV)/test-ros.done: setup.py | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e ".[$(ROS_EXTRA)onnx,report]" hypothesis "psutil>=6" "pytest>=8"
	touch $@
