"""What real HAProxy, nginx and Squid write, each in front of a mock in the test's own network."""

import shutil
import socket
import subprocess

import pytest

from support.product import TIMEOUT, wait_for

TARGET = "/c?data=" + b"db_password=example-value-0001".hex()
AGENT = 'Bot "1" \\'
PORT = 8100

NGINX_OWN = """log_format own '$time_iso8601|$remote_addr|$request_method $scheme://$host'
    '$uri$is_args$args|$status|$upstream_addr|"$http_user_agent"';"""
NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {}
http {
  client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t;
  scgi_temp_path t;
  log_format main '$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent '
    '"$http_referer" "$http_user_agent" "$http_x_forwarded_for" $request_time';
  log_format json escape=json '{"msec":$msec,"remote_addr":"$remote_addr","status":$status,'
    '"request":"$request","http_user_agent":"$http_user_agent"}';
  @OWN@
  access_log combined.log; access_log main.log main; access_log json.log json;
  access_log own.log own;
  server { listen 127.0.0.1:8100; location / { proxy_pass http://@MOCK@; } }
}
"""
HAPROXY = """
defaults
  log stdout format raw local0
  timeout client 9s
  timeout server 9s
  timeout connect 9s
listen web
  mode http
  option httplog
  capture request header User-Agent len 40
  bind 127.0.0.1:8100
  server mock @MOCK@
listen plain
  mode tcp
  option tcplog
  bind 127.0.0.1:8101
  server mock @MOCK@
"""
SQUID_OWN = 'logformat own %tl %6tr %>a:%>p %Ss/%03>Hs %rm %ru "%{User-Agent}>h" %Sh/%<a'
SQUID = """
http_port 127.0.0.1:8100
http_access allow localhost
visible_hostname proxy.test
dns_nameservers 127.0.0.1
pid_filename none
pinger_enable off
cache deny all
cache_mem 0
strip_query_terms off
cache_log @HERE@/cache.log
@OWN@
access_log stdio:@HERE@/native.log squid
access_log stdio:@HERE@/common.log common
access_log stdio:@HERE@/combined.log combined
access_log stdio:@HERE@/own.log own
"""


@pytest.fixture
def serve(sandbox, scratch, start_http):
    """serve(command, configuration) starts a proxy, and returns the mock behind it."""

    def start(command, configuration, own=""):
        program, *arguments = command.split()
        path = shutil.which(program) or shutil.which(program, path="/usr/sbin")
        if not path:
            pytest.skip(f"needs {program}")
        mock = start_http()
        for name, value in {"@OWN@": own, "@MOCK@": mock.authority, "@HERE@": scratch}.items():
            configuration = configuration.replace(name, str(value))
        (scratch / "conf").write_text(configuration)
        with (scratch / "stdout.log").open("w") as out, (scratch / "stderr").open("w") as err:
            proxy = sandbox.start(path, *arguments, stdout=out, stderr=err)

        def listens():
            assert proxy.poll() is None, (scratch / "stderr").read_text()
            with sandbox.network():
                return f":{PORT} " in subprocess.check_output(["ss", "-ltn"], text=True)

        wait_for(program, listens)
        return mock

    return start


def fetch(sandbox, target, port=PORT):
    """Returns the client's port."""
    head = f"GET {target} HTTP/1.1\r\nHost: a.example\r\nUser-Agent: {AGENT}\r\nConnection: close"
    with sandbox.network():
        client = socket.create_connection(("127.0.0.1", port), TIMEOUT)
    with client, client.makefile("rb") as answer:
        client.sendall(f"{head}\r\n\r\n".encode())
        assert answer.readline().startswith(b"HTTP/1.1 200")
        while answer.readline().strip():
            continue
        assert answer.read(2) == b"ok"
        return client.getsockname()[1]


def read(strayflow, scratch, logs, *options, count=1):
    """The events of each log, once it has that many lines. Each must also raise the alert."""
    paths = [scratch / f"{name}.log" for name in logs]
    wait_for("the logs", lambda: all(path.read_text().count("\n") >= count for path in paths))
    result = strayflow.run("replay", "-f", "ecs", "--events", "--no-redact", *options, *paths)
    assert "skipped" not in result.stderr
    assert " time" not in result.stderr
    for path in paths:
        found = result.documents.where("log.file.path", str(path))
        tags = found.where("event.kind", "alert").values("tags")
        assert any("strayflow.exfiltration" in each for each in tags), path.read_text()
        yield found.where("event.kind", "event")


def test_nginx(strayflow, sandbox, scratch, serve):
    mock = serve(f"nginx -e stderr -p {scratch} -c conf", NGINX, NGINX_OWN)
    fetch(sandbox, TARGET)
    (own,) = read(strayflow, scratch, ["own"], "--log-format", NGINX_OWN)
    for events in own, *read(strayflow, scratch, ["combined", "main", "json"]):
        assert events.values("url.original") == [TARGET]
        assert events.values("user_agent.original") == [AGENT]
        assert events.values("source.ip") == ["127.0.0.1"]
        assert events.values("http.response.status_code") == [200]
    assert own.values("url.domain") == ["a.example"]
    assert own.values("destination.port") == [mock.port]


def test_haproxy(strayflow, sandbox, scratch, serve):
    serve("haproxy -db -n 50 -f conf", HAPROXY)
    ports = fetch(sandbox, TARGET + '&q="'), fetch(sandbox, "/", PORT + 1)
    (events,) = read(strayflow, scratch, ["stdout"], count=2)
    request, connection = (events.where("source.port", port) for port in ports)
    assert request.values("url.original") == [TARGET + '&q="']
    assert request.values("strayflow.fields.captured_headers") == [AGENT]
    assert connection.values("event.action") == ["connection"]


def test_squid(strayflow, sandbox, scratch, serve):
    mock = serve(f"squid -N -n test{scratch.name.rpartition('-')[2]} -f conf", SQUID, SQUID_OWN)
    port = fetch(sandbox, mock.url + TARGET)
    (own,) = read(strayflow, scratch, ["own"], "--log-format", SQUID_OWN)
    native, common, combined = read(strayflow, scratch, ["native", "common", "combined"])
    for events in own, native, common, combined:
        assert events.values("url.original") == [mock.url + TARGET]
        assert events.values("network.direction") == [None]
        assert events.values("http.response.status_code") == [200]
    assert own.values("source.port") == [port]
    assert own.values("user_agent.original") == combined.values("user_agent.original") == [AGENT]
    assert common.values("http.request.referrer") == [None]
