import json

from helpers import ROOT


def panels_in(layout):
    return [layout] if isinstance(layout, str) else [*panels_in(layout["first"]), *panels_in(layout["second"])]


def test_every_panel_shows_a_topic_that_the_node_publishes(ros, start):
    saved = json.loads((ROOT / "config/foxglove_layout.json").read_text())
    image, plot, health = (saved["configById"][panel] for panel in panels_in(saved["layout"]))
    shown = {
        image["imageMode"]["imageTopic"]: ["sensor_msgs/msg/CompressedImage"],
        health["topicToRender"]: ["diagnostic_msgs/msg/DiagnosticArray"],
        **{path["value"].removesuffix(".data"): ["std_msgs/msg/Float32"] for path in plot["paths"]},
    }
    start()
    ros.camera()
    published = dict(ros.node.get_topic_names_and_types())
    assert {topic: published.get(topic) for topic in shown} == shown
