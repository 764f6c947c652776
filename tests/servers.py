"""Real servers on loopback: Redis and Valkey, alone, in a cluster or behind Sentinel; S3; Dask; Solr."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

import pytest
import redis
import trustme
from pyarrow.fs import AwsStandardS3RetryStrategy, S3FileSystem
from redis.backoff import NoBackoff
from redis.retry import Retry

from examples import programs
from interleave_service.launch import free_port

DURABLE = ("--appendonly", "yes", "--appendfsync", "always")


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.03)
    return result


def free_ports(number):
    ports = set()
    while len(ports) < number:
        ports.add(free_port())
    return list(ports)


class Server:
    """A child process that can be killed and started again, on the same port and files."""

    environment = None

    def __init__(self, folder, command):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.command = folder, command

    def start(self):
        self.launch()
        self.wait()

    def launch(self):
        with open(self.folder / "output.log", "ab") as log:
            words = list(map(str, self.command))
            self.process = subprocess.Popen(words, stdout=log, stderr=log, cwd=self.folder, env=self.environment)

    def wait(self):
        try:
            wait_until(lambda: self.process.poll() is not None or self.answers(), 90)
            assert self.process.poll() is None, (self.folder / "output.log").read_text()[-2000:]
        except BaseException:
            self.kill()
            raise

    def answers(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        self.kill()


def certificates(folder):
    """Makes an authority, and a certificate for 127.0.0.1. Pass the result as a Redis server's `tls`."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    return folder


def documented_user():
    """The arguments of the ACL SETUSER that the docs give."""
    page = (Path(__file__).parents[1] / "docs" / "reference" / "stores.md").read_text()
    return re.search(r"ACL SETUSER (.*?)```", page, re.DOTALL)[1].split()


class RedisServer(Server):
    def __init__(self, folder, *options, name="redis-server", password=None, tls=None):
        self.port = free_port()
        self.url = f"redis://{f':{password}@' if password else ''}127.0.0.1:{self.port}"
        listening = ["--port", self.port]
        if tls:
            self.url = f"{self.url.replace('redis:', 'rediss:')}?ssl_ca_certs={tls / 'ca.pem'}"
            listening = ["--port", 0, "--tls-port", self.port, "--tls-auth-clients", "no", "--tls-replication", "yes"]
            listening += ["--tls-cert-file", tls / "server.pem", "--tls-key-file", tls / "server.pem"]
            listening += ["--tls-ca-cert-file", tls / "ca.pem"]
        command = [program(name), "--bind", "127.0.0.1", *listening, "--dir", folder, "--save", "", *DURABLE, *options]
        super().__init__(folder, command + (["--requirepass", password] if password else []))
        self.client = redis.Redis.from_url(self.url, retry=Retry(NoBackoff(), 0), protocol=2)

    def answers(self):
        with suppress(redis.ConnectionError):
            return self.client.ping()


class FakeRedis(Server):
    """It keeps nothing on disk, and says so: a service on it needs --accept-data-loss."""

    def __init__(self, folder):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        super().__init__(folder, [sys.executable, "-P", Path(__file__).with_name("fake_redis.py"), self.port])


@contextmanager
def redis_cluster(folder):
    with ExitStack() as stack:
        buses = free_ports(3)
        nodes = [
            stack.enter_context(RedisServer(folder / f"node{n}", "--cluster-enabled", "yes", "--cluster-port", bus))
            for n, bus in enumerate(buses)
        ]
        for node, slots in zip(nodes, [(0, 5460), (5461, 10922), (10923, 16383)]):
            node.client.execute_command("CLUSTER ADDSLOTSRANGE", *slots)
            node.client.execute_command("CLUSTER MEET", "127.0.0.1", nodes[0].port, buses[0])
        wait_until(lambda: all(node.client.cluster("info")["cluster_state"] == "ok" for node in nodes))
        yield nodes


class SentinelGroup(ExitStack):
    """Two Valkey `servers`, a primary and its replica, and three `sentinels`. `url` is the store's address."""

    def __init__(self, folder, password=None, sentinel_password=None, tls=None):
        super().__init__()
        options = ["--repl-diskless-sync-delay", 0, *(["--masterauth", password] if password else [])]
        self.servers = [
            RedisServer(folder / f"server{n}", *options, name="valkey-server", password=password, tls=tls)
            for n in range(2)
        ]
        self.sentinels = [self._sentinel(folder / f"sentinel{n}", password, sentinel_password, tls) for n in range(3)]
        hosts = ",".join(f"127.0.0.1:{each.port}" for each in self.sentinels)
        query = [f"sentinel_password={sentinel_password}"] * bool(sentinel_password)
        query += [f"ssl_ca_certs={tls / 'ca.pem'}"] if tls else []
        scheme, login = "rediss" if tls else "redis", f":{password}@" if password else ""
        self.url = f"{scheme}+sentinel://{login}{hosts}/main?{'&'.join(query)}".rstrip("?")

    def _sentinel(self, folder, password, own_password, tls):
        sentinel = RedisServer(folder, "--sentinel", name="valkey-server", password=own_password, tls=tls)
        lines = [f"monitor main 127.0.0.1 {self.servers[0].port} 2", "down-after-milliseconds main 1500"]
        lines += ["failover-timeout main 3000", *([f"auth-pass main {password}"] if password else [])]
        (folder / "sentinel.conf").write_text("".join(f"sentinel {line}\n" for line in lines))
        sentinel.command.insert(1, folder / "sentinel.conf")
        return sentinel

    @property
    def primary(self):
        _, port = self.sentinels[-1].client.execute_command("SENTINEL", "get-master-addr-by-name", "main")
        return next(server for server in self.servers if server.port == int(port))

    @property
    def replica(self):
        return self.servers[1 - self.servers.index(self.primary)]

    def can_fail_over(self):
        views = [each.client.sentinel_master("main") for each in self.sentinels]
        known = all(view["num-other-sentinels"] == 2 and view["num-slaves"] for view in views)
        return known and self.replica.client.info("replication").get("master_link_status") == "up"

    def __enter__(self):
        with ExitStack() as stack:
            primary, replica = map(stack.enter_context, self.servers)
            replica.client.replicaof("127.0.0.1", primary.port)
            wait_until(lambda: replica.client.info("replication")["master_link_status"] == "up")
            for sentinel in self.sentinels:
                stack.enter_context(sentinel)
            wait_until(self.can_fail_over)
            self.push(stack.pop_all())
        return self


class S3Server(Server):
    """SeaweedFS. `variables` point a process at it, and keep AWS's library from asking anywhere else.

    It takes no write in the first 15 seconds after a start, while it waits for more volume servers.
    """

    def __init__(self, folder):
        parts = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
        ports = dict(zip(parts, free_ports(len(parts))))
        self.port, self._ports, self._buckets = ports["s3.port"], ports, count()
        command = [program("weed"), "server", "-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", f"-dir={folder}"]
        command += [f"-{part}={port}" for part, port in ports.items()]
        command += ["-master.telemetry=false", "-s3.port.iceberg=0", "-s3.iam=false", "-s3.config=s3.json"]
        command += ["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock", "-master.peers=none"]
        command += ["-volume.max=1000", "-master.volumeSizeLimitMB=256", "-volume.minFreeSpace=0"]
        super().__init__(folder, command)
        keys = {"accessKey": "interleave", "secretKey": "not-a-secret"}
        user = {"name": "tests", "credentials": [keys], "actions": ["Admin", "Read", "List", "Write"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [user]}))
        self.environment = {"HOME": str(folder)}  # no proxy, and no settings of the user's
        self.variables = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}",
            "AWS_ACCESS_KEY_ID": keys["accessKey"],
            "AWS_SECRET_ACCESS_KEY": keys["secretKey"],
            "AWS_REGION": "us-east-1",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def kill(self):
        super().kill()
        for part, port in self._ports.items():
            Path(f"/tmp/seaweedfs-{part.partition('.')[0]}-grpc-{port}.sock").unlink(missing_ok=True)

    def files(self):
        """A file system for looking into the buckets, once `variables` are set."""
        assert os.environ["AWS_EC2_METADATA_DISABLED"] == "true"
        return S3FileSystem(
            endpoint_override=self.variables["AWS_ENDPOINT_URL"],  # the constructor does not read the variable
            allow_bucket_creation=True,
            retry_strategy=AwsStandardS3RetryStrategy(max_attempts=1),
            request_timeout=20,
        )

    def new_bucket(self):
        name = f"bucket{next(self._buckets)}"
        self.files().create_dir(name)
        return f"s3://{name}"

    def answers(self):
        with suppress(OSError):
            if super().answers():
                self.files().create_dir("probe")
                with self.files().open_output_stream("probe/probe") as file:
                    file.write(b"probe" * 1000)
                with self.files().open_input_stream("probe/probe") as file:
                    return file.read() == b"probe" * 1000


class DaskCluster(ExitStack):
    """A scheduler at `address` and two `workers` of one thread. Each takes the environment at its start."""

    def __init__(self, folder):
        super().__init__()
        pytest.importorskip("distributed")
        ports = free_ports(3)
        self.address = f"tcp://127.0.0.1:{ports[0]}"
        dask = [sys.executable, "-m", "dask"]
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        self.scheduler = Server(folder / "scheduler", [*dask, "scheduler", *local, "--port", ports[0]])
        # Without a nanny the process is the worker itself, so killing it kills the work.
        worker = [*dask, "worker", self.address, *local, "--no-nanny", "--nthreads", 1, "--memory-limit", 0]
        worker += ["--local-directory", "."]
        self.workers = [Server(folder / f"worker{port}", [*worker, "--worker-port", port]) for port in ports[1:]]
        for server, port in zip([self.scheduler, *self.workers], ports):
            server.port = port

    def __enter__(self):
        from distributed import Client

        with ExitStack() as stack:
            for server in (self.scheduler, *self.workers):
                server.launch()
                stack.callback(server.kill)
            self.scheduler.wait()
            with Client(self.address, set_as_default=False) as client:
                client.wait_for_workers(2, timeout=90)
            self.push(stack.pop_all())
        return self


SOLR_CONFIG = """<config>
  <luceneMatchVersion>10.0</luceneMatchVersion>
  <schemaFactory class="ClassicIndexSchemaFactory"/>
  <query><queryResultCache size="64"/></query>
  <requestHandler name="/select" class="solr.SearchHandler"/>
  <queryParser name="ltr" class="org.apache.solr.ltr.search.LTRQParserPlugin"/>
  <transformer name="interleaving" class="org.apache.solr.ltr.response.transform.LTRInterleavingTransformerFactory"/>
</config>"""
SOLR_SCHEMA = """<schema name="films" version="1.7">
  <uniqueKey>id</uniqueKey>
  <fieldType name="string" class="solr.StrField"/>
  <fieldType name="int" class="solr.IntPointField"/>
  <fieldType name="text" class="solr.TextField">
    <analyzer><tokenizer name="standard"/><filter name="lowercase"/></analyzer>
  </fieldType>
  <field name="id" type="string"/>
  <field name="title" type="text"/>
  <field name="genres" type="string" multiValued="true"/>
  <field name="ratings" type="int"/>
</schema>"""


@contextmanager
def solr_server():
    """Solr with Learning To Rank and a result cache. Gives the address of an empty core of films."""
    with programs.workplace(engine("solr")) as (prefix, folder):
        conf, port = folder / "home/films/conf", free_port()
        conf.mkdir(parents=True)
        (conf / "solrconfig.xml").write_text(SOLR_CONFIG)
        (conf / "schema.xml").write_text(SOLR_SCHEMA)
        (conf.parent / "core.properties").touch()
        variables = {"SOLR_JAVA_HOME": prefix / "lib/jvm", "SOLR_MODULES": "ltr", "SOLR_OPTS": programs.QUICK_JAVA}
        variables |= {"SOLR_LOGS_DIR": folder / "logs", "SOLR_PID_DIR": folder, "STOP_PORT": free_port()}
        command = [prefix / "libexec/apache-solr/bin/solr", "start", "-f", "--user-managed", "--host", "127.0.0.1"]
        command += ["-p", port, "-m", "512m", "--solr-home", folder / "home"]
        url = f"http://127.0.0.1:{port}/solr/films"
        with programs.running(command, variables, folder, f"{url}/select?q=*:*"):
            yield url


def engine(name):
    """Where .ci/run installs it."""
    prefix = programs.PROGRAMS / name
    return prefix if (prefix / "bin" / name).exists() else pytest.skip(f"{name} is not installed in {prefix}")
