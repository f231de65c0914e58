"""The manual and config/segmentation.yaml against the running nodes."""

import importlib.util

import pytest
from rcl_interfaces.srv import DescribeParameters, GetParameters, ListParameters
from rclpy.parameter import parameter_value_to_python

from helpers import ROOT, stripes
from seg_core.media.images import write_image
from seg_core.model.label_sets import STREET
from seg_core.support.settings import parse_yaml, read_yaml

BUILT_IN_TOPICS = ("/rosout", "/parameter_events", "~/transition_event")
BUILT_IN_PARAMETERS = ("qos_overrides.", "use_sim_time", "start_type_description_service")


def documented(node, heading):
    """The names in a table's first column, with their defaults or, for topics, their types."""
    manual = "\n".join(page.read_text() for page in sorted((ROOT / "docs").glob("*.md")))
    section = manual.split(f"\n## {node}_node\n")[-1].split("\n## ")[0]
    table = section[section.index(f"\n| {heading} |") + 1 :].split("\n\n")[0]
    header, _, *rows = ([cell.strip(" `") for cell in line.split("|")[1:-1]] for line in table.splitlines())
    column = header.index("default" if "default" in header else "type")
    return {row[0]: row[column] for row in rows}


def topics(node, listing):
    found = {name.replace(f"/{node}/", "~/"): kinds[0].replace("/msg", "") for name, kinds in listing(node, "/")}
    return {name.lstrip("/"): kind for name, kind in found.items() if name not in BUILT_IN_TOPICS}


@pytest.mark.parametrize("node", ["segmentation", "replay", "cloud", "grid"])
def test_the_reference_is_what_runs(ros, tmp_path, node):
    if node == "cloud":
        pytest.importorskip("tf2_ros", reason="tf2 comes only with a ROS distribution")
    write_image(tmp_path / "a.png", stripes()[0])
    has_tf2 = importlib.util.find_spec("tf2_ros")
    givens = {"replay": {"source": str(tmp_path / "a.png")}, "grid": {} if has_tf2 else {"camera_height": 1.0}}
    given = givens.get(node, {})
    ros.start(f"{node}_node", **given)
    names = ros.call(ListParameters, f"/{node}/list_parameters", ListParameters.Request()).result.names
    names = [name for name in names if not name.startswith(BUILT_IN_PARAMETERS)]
    values = ros.call(GetParameters, f"/{node}/get_parameters", GetParameters.Request(names=names)).values
    running = dict(zip(names, map(parameter_value_to_python, values), strict=True))
    described = ros.call(DescribeParameters, f"/{node}/describe_parameters", DescribeParameters.Request(names=names))
    assert all(descriptor.description for descriptor in described.descriptors)
    assert all(each.floating_point_range for each in described.descriptors if isinstance(running[each.name], float))

    parameters = documented(node, "parameter")
    assert parameters.keys() == running.keys()
    defaults = {name: parse_yaml(text, name) for name, text in parameters.items() if text != "the model's"}
    assert {**defaults, **given} == {name: running[name] for name in defaults}
    if node != "replay":
        # The example leaves it out, or a copy of it would overrule what the launch files work out.
        defaults.pop("rectified", None)
        assert read_yaml(ROOT / "config/segmentation.yaml")[f"/**/{node}"]["ros__parameters"] == defaults

    for heading, listing in (
        ("subscribes", ros.node.get_subscriber_names_and_types_by_node),
        ("publishes", ros.node.get_publisher_names_and_types_by_node),
    ):
        expected = {name.lstrip("/"): kind for name, kind in documented(node, heading).items()}
        if not importlib.util.find_spec("vision_msgs"):
            expected = {name: kind for name, kind in expected.items() if not kind.startswith(("vision", "visual"))}
        if not has_tf2:
            expected = {name: kind for name, kind in expected.items() if not kind.startswith("tf2_msgs/")}
        assert topics(node, listing) == expected


def test_nav2s_semantic_layer_is_given_every_class_of_the_bundled_model():
    blocks = [block.split("```")[0] for block in (ROOT / "docs/nav2.md").read_text().split("```yaml")[1:]]
    costmap = parse_yaml(next(block for block in blocks if "class_types" in block), "nav2.md")
    camera = costmap["local_costmap"]["local_costmap"]["ros__parameters"]["semantic_layer"]["camera"]
    listed = [name for kind in camera["class_types"] for name in camera[kind]["classes"]]
    assert sorted(listed) == sorted(STREET.names)


def test_the_rviz_layout_shows_documented_topics():
    displays = read_yaml(ROOT / "config/segmentation.rviz")["Visualization Manager"]["Displays"]
    for node, _, topic in (display["Topic"]["Value"].partition("/") for display in displays if "Topic" in display):
        assert f"~/{topic}" in {**documented(node, "publishes"), **documented("grid", "with a `fixed_frame`")}
