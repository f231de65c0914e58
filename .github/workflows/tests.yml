name: tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  whole-suite:
    name: make test
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: .ci/run

  nodes:
    name: ${{ matrix.distro }}, ${{ matrix.rmw }}, ${{ matrix.runner }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        distro: [humble, jazzy]
        rmw: [rmw_fastrtps_cpp, rmw_cyclonedds_cpp]
        runner: [ubuntu-24.04]
        include:
          # The nearest to a Jetson.
          - { distro: humble, rmw: rmw_fastrtps_cpp, runner: ubuntu-24.04-arm }
    env:
      IMAGE: ros:${{ matrix.distro }}-ros-base
      RMW_IMPLEMENTATION: ${{ matrix.rmw }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Allow Cyclone a buffer for large frames
        run: sudo sysctl -w net.core.rmem_max=67108864
      # Privileged, because one test remounts its files read-only. Docker's own /dev/shm is too small for frames.
      - name: Test the nodes
        run: >-
          docker run --rm --init --privileged --shm-size 2g --env RMW_IMPLEMENTATION
          --volume "$PWD:/seg_ros" "$IMAGE" /seg_ros/.ci/in_ros_image
