asyncapi: 3.0.0
info:
  title: deltaworker
  version: "1"
  description: >-
    Takes requests to load tables, and announces each change set as a CloudEvent.
    Names are shown with the default prefix, deltaworker.
defaultContentType: application/cloudevents+json

servers:
  local:
    host: localhost:5672
    protocol: amqp
    protocolVersion: 0.9.1

channels:
  requests:
    address: deltaworker.requests
    description: A quorum queue. Publish to the default exchange with its name as the routing key.
    messages:
      loadRequested: {$ref: "#/components/messages/loadRequested"}
      plainRequest: {$ref: "#/components/messages/plainRequest"}
    bindings:
      amqp:
        is: queue
        queue: {name: deltaworker.requests, durable: true, exclusive: false, autoDelete: false}
  reply:
    address: null
    description: The queue that a request names in reply_to.
    messages:
      loadCompleted: {$ref: "#/components/messages/loadCompleted"}
  tableChanged:
    address: table.changed.{table}.{connection}.{database}
    parameters: &table
      table: {$ref: "#/components/parameters/word"}
      connection: {$ref: "#/components/parameters/word"}
      database: {$ref: "#/components/parameters/word"}
    messages:
      tableChanged: {$ref: "#/components/messages/tableChanged"}
    bindings: {$ref: "#/components/channelBindings/events"}
  tableUnchanged:
    address: table.unchanged.{table}.{connection}.{database}
    parameters: *table
    messages:
      tableUnchanged: {$ref: "#/components/messages/tableUnchanged"}
    bindings: {$ref: "#/components/channelBindings/events"}
  tableFailed:
    address: table.failed.{table}.{connection}.{database}
    parameters: *table
    messages:
      tableFailed: {$ref: "#/components/messages/tableFailed"}
    bindings: {$ref: "#/components/channelBindings/events"}
  loadCompleted:
    address: load.completed
    messages:
      loadCompleted: {$ref: "#/components/messages/loadCompleted"}
    bindings: {$ref: "#/components/channelBindings/events"}

operations:
  takeRequest:
    action: receive
    channel: {$ref: "#/channels/requests"}
    reply:
      channel: {$ref: "#/channels/reply"}
      address: {location: "$message.header#/reply_to"}
  announceChanged:
    action: send
    channel: {$ref: "#/channels/tableChanged"}
  announceUnchanged:
    action: send
    channel: {$ref: "#/channels/tableUnchanged"}
  announceFailed:
    action: send
    channel: {$ref: "#/channels/tableFailed"}
  announceCompleted:
    action: send
    channel: {$ref: "#/channels/loadCompleted"}

components:
  parameters:
    word:
      description: The name, with anything but letters, digits, _ and - replaced by _.
  channelBindings:
    events:
      amqp:
        is: routingKey
        exchange: {name: deltaworker.events, type: topic, durable: true, autoDelete: false}
  messages:
    loadRequested:
      name: io.deltaworker.load.requested.v1
      payload: {$ref: load.requested.schema.json}
    plainRequest:
      summary: The data alone. With ce-, cloudEvents_ or "cloudEvents:" headers it is a CloudEvent in binary mode.
      contentType: application/json
      payload: {$ref: request.schema.json}
      examples:
        - payload: {runId: 2026-03-01-nightly, pipeline: erp, tables: [customer, {name: orders, file: 03-01.csv}]}
    tableChanged:
      name: io.deltaworker.table.changed.v1
      payload: {$ref: table.changed.schema.json}
    tableUnchanged:
      name: io.deltaworker.table.unchanged.v1
      payload: {$ref: table.unchanged.schema.json}
    tableFailed:
      name: io.deltaworker.table.failed.v1
      payload: {$ref: table.failed.schema.json}
    loadCompleted:
      name: io.deltaworker.load.completed.v1
      payload: {$ref: load.completed.schema.json}
