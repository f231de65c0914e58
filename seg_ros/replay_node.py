from seg_ros.process.main import run_node


def main() -> int:
    return run_node("seg_ros.replay.node", "ReplayNode")


if __name__ == "__main__":
    raise SystemExit(main())
