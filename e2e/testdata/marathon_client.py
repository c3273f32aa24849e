"""Takes an app through its life with marathon-python. Arguments: a server's URL, and a token."""

import sys
import threading
import time
import urllib.request
from typing import Callable

from marathon import MarathonApp, MarathonClient
from marathon.exceptions import ConflictError, MarathonHttpError, NotFoundError
from marathon.models.app import MarathonHealthCheck, PortDefinition
from marathon.models.events import MarathonEvent

url, token = sys.argv[1:]
client = MarathonClient(url, username="any", password=token, timeout=90)
events: list[MarathonEvent] = []
APP = "/shop/web"


def until(what: str, condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline, f"waited in vain for {what}: {client.list_apps(embed_tasks=True)}"
        time.sleep(0.1)


def refused(status: int, kind: type[MarathonHttpError], call: Callable[[], object]) -> None:
    try:
        call()
    except kind as error:
        assert error.status_code == status and error.error_message, error
    else:
        raise AssertionError(f"expected {status}")


def told(kind: str, **fields: object) -> None:
    wanted = {"event_type": kind, **fields}.items()
    until(f"{kind} {fields}", lambda: any(wanted <= vars(event).items() for event in events))


def finish(deployment: str) -> None:
    until(deployment, lambda: deployment not in [d.id for d in client.list_deployments()])
    told("deployment_success", id=deployment)


def watch() -> None:
    for event in client.event_stream():
        events.append(event)


def task_ids() -> set[str]:
    return {task.id for task in client.list_tasks(APP)}


assert b"pong" in MarathonClient(url).ping()
refused(401, MarathonHttpError, MarathonClient(url, username="any", password="wrong").list_apps)
assert MarathonClient(url, auth_token=token).get_info().leader == client.get_leader()["leader"] == url.removeprefix("http://")
threading.Thread(target=watch, daemon=True).start()
told("event_stream_attached")

web = MarathonApp(
    cmd="echo $MARATHON_APP_ID $COLOR > who; exec python3 -m http.server --bind 127.0.0.1 $PORT",
    instances=2, cpus=0.1, mem=64, env={"COLOR": "blue"}, labels={"HAPROXY_GROUP": "external"},
    port_definitions=[PortDefinition(port=0, name="http")],
    health_checks=[MarathonHealthCheck(protocol="HTTP", path="/who", interval_seconds=1)],
)
created = client.create_app(APP, web)
refused(409, ConflictError, lambda: client.create_app(APP, web))
finish(created.deployments[0].id)
app = client.get_app(APP)
assert (app.tasks_running, app.tasks_healthy, app.deployments) == (2, 2, []), app
assert [a.id for a in client.list_apps(label="HAPROXY_GROUP==external", embed_tasks=True)] == [APP]
endpoints = client.list_endpoints()
assert [e.service_port for e in endpoints] == [created.port_definitions[0].port] * 2, endpoints
assert urllib.request.urlopen(f"http://127.0.0.1:{endpoints[0].task_port}/who").read() == b"/shop/web blue\n"
told("health_status_changed_event", app_id=APP, alive=True)

# Neither the app as it was read, nor the one that was first sent, is a change.
first = task_ids()
client.update_app(APP, app)
client.update_app(APP, app, minimal=False)
client.update_apps([web])
assert client.list_versions(APP) == [created.version]

# A version that never starts holds the lock until it is cancelled, and the old tasks serve.
bad = client.update_app(APP, MarathonApp(cmd="exit 3"))
until("a failure", lambda: client.get_app(APP).last_task_failure)
refused(409, ConflictError, lambda: client.scale_app(APP, 3))
assert client.get_version(APP, bad["version"]).cmd == "exit 3"
finish(client.delete_deployment(bad["deploymentId"])["deploymentId"])
told("deployment_failed", id=bad["deploymentId"])
until("the first tasks alone", lambda: task_ids() == first)

gone, kept = sorted(first)
finish(client.kill_task(APP, gone, scale=True)["deploymentId"])
told("status_update_event", task_id=gone, task_status="TASK_KILLING")
until("one task", lambda: task_ids() == {kept})
assert client.get_app(APP).instances == 1

finish(client.restart_app(APP)["deploymentId"])
until("another task", lambda: kept not in task_ids())

deletion = client.delete_app(APP)
refused(404, NotFoundError, lambda: client.get_app(APP))
finish(deletion["deploymentId"])
told("app_terminated_event", app_id=APP)
assert client.list_tasks() == []
