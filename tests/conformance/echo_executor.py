"""A custom executor that runs nothing. It echoes messages, and exits on the message `exit`."""

import base64
import http.client
import json
import os
import sys
import uuid

OWNERS = ("framework", "executor")


def call(kind, body):
    ids = {f"{of}_id": {"value": os.environ[f"MESOS_{of.upper()}_ID"]} for of in OWNERS}
    connection = http.client.HTTPConnection(os.environ["MESOS_AGENT_ENDPOINT"])
    data = json.dumps({"type": kind, kind.lower(): body, **ids})
    headers = {"Content-Type": "application/json", "Accept": "application/json"}
    connection.request("POST", "/api/v1/executor", data, headers)
    return connection.getresponse()


def update(task_id, state):
    token = base64.b64encode(uuid.uuid4().bytes).decode()
    status = {"task_id": task_id, "state": state, "source": "SOURCE_EXECUTOR", "uuid": token}
    call("UPDATE", {"status": {**status, "data": "aGk="}})


stream = call("SUBSCRIBE", {})
while length := stream.readline().strip():
    event = json.loads(stream.read(int(length)))
    print(event["type"], flush=True)
    if event["type"] == "LAUNCH":
        update(event["launch"]["task"]["task_id"], "TASK_RUNNING")
    elif event["type"] == "KILL":
        update(event["kill"]["task_id"], "TASK_KILLED")
    elif event["type"] == "SHUTDOWN":
        sys.exit(0)
    elif event["type"] == "MESSAGE":
        if base64.b64decode(event["message"]["data"]) == b"exit":
            sys.exit(3)
        call("MESSAGE", event["message"])
