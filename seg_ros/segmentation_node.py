from seg_ros.process import run_node


def main() -> int:
    return run_node("seg_ros.nodes.segmentation", "SegmentationNode")


if __name__ == "__main__":
    raise SystemExit(main())
