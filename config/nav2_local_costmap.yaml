# For grid_node with fixed_frame:=odom. docs/nav2.md explains each choice.
local_costmap:
  local_costmap:
    ros__parameters:
      global_frame: odom
      robot_base_frame: base_link
      robot_radius: 0.3
      rolling_window: true          # or the static layer would resize the costmap
      width: 20                     # the camera sees no ground within a stock 3 m
      height: 20
      resolution: 0.1
      update_frequency: 10.0
      publish_frequency: 5.0
      track_unknown_space: true     # or ground that was never seen is free
      trinary_costmap: false        # keeps class_costs
      plugins: [camera_map, camera_watchdog, inflation_layer]
      camera_map:                   # first, as it overwrites the layers before it
        plugin: "nav2_costmap_2d::StaticLayer"
        map_topic: /grid/map
      camera_watchdog:              # makes the costmap stale when the scans stop; list one source for each camera
        plugin: "nav2_costmap_2d::ObstacleLayer"
        observation_sources: camera
        camera:
          topic: /grid/scan
          data_type: LaserScan
          expected_update_rate: 0.5 # seconds
          marking: true             # only a source that marks or clears is watched
          obstacle_max_range: 0.0   # so it marks, but nowhere
          clearing: false
      inflation_layer:
        plugin: "nav2_costmap_2d::InflationLayer"
        inflation_radius: 0.55
