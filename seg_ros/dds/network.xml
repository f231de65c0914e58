<?xml version="1.0" encoding="UTF-8"?>
<!-- Shared memory large enough for camera frames, and ordinary UDP. Not for a localhost-only setting. -->
<dds xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <profiles>
    <transport_descriptors>
      <transport_descriptor>
        <transport_id>large_frames</transport_id>
        <type>SHM</type>
        <segment_size>67108864</segment_size>
        <port_queue_capacity>4096</port_queue_capacity>
      </transport_descriptor>
      <transport_descriptor>
        <transport_id>udp</transport_id>
        <type>UDPv4</type>
        <!-- For frames from another machine. The kernel grants at most net.core.rmem_max. -->
        <receiveBufferSize>67108864</receiveBufferSize>
      </transport_descriptor>
    </transport_descriptors>
    <participant profile_name="seg_ros" is_default_profile="true">
      <rtps>
        <userTransports>
          <transport_id>large_frames</transport_id>
          <transport_id>udp</transport_id>
        </userTransports>
        <useBuiltinTransports>false</useBuiltinTransports>
        <!-- A newcomer is often noticed only at the next announcement, which by default is up to 3 s away. -->
        <builtin>
          <discovery_config>
            <!-- Publishing to a killed subscriber is slow until its lease runs out, by default after 20 s. -->
            <leaseDuration>
              <sec>5</sec>
              <nanosec>0</nanosec>
            </leaseDuration>
            <leaseAnnouncement>
              <sec>0</sec>
              <nanosec>500000000</nanosec>
            </leaseAnnouncement>
          </discovery_config>
        </builtin>
      </rtps>
    </participant>
  </profiles>
</dds>
