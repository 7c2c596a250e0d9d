<!-- The mqadmin of RocketMQ 4 does not start without this file. It prints its results and errors by itself. -->
<configuration>
  <root level="OFF"/>
</configuration>
