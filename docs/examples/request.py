"""Requests a load and waits for its end: python3 request.py customer orders"""

import json
import os
import sys
import uuid

import pika

url = os.environ.get("DELTAWORKER_AMQP_URL", "amqp://guest:guest@localhost:5672/")
prefix = os.environ.get("DELTAWORKER_AMQP_PREFIX", "deltaworker")
request = {"runId": str(uuid.uuid4()), "pipeline": "erp", "tables": sys.argv[1:]}

with pika.BlockingConnection(pika.URLParameters(url)) as connection:
    channel = connection.channel()
    replies = channel.queue_declare("", exclusive=True).method.queue
    # With confirms and mandatory, a request that reaches no queue raises an error.
    channel.confirm_delivery()
    channel.basic_publish(
        exchange="",
        routing_key=f"{prefix}.requests",
        body=json.dumps(request),
        properties=pika.BasicProperties(delivery_mode=2, reply_to=replies),
        mandatory=True,
    )
    _, _, body = next(channel.consume(replies, auto_ack=True))

completed = json.loads(body)["data"]
print(json.dumps(completed, indent=2))
sys.exit(completed["status"] != "succeeded")
